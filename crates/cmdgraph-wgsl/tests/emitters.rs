//! Khronos's validator and NVIDIA's assembler take the code for every WGSL kernel in the repository.
//! `scripts/check-wgsl` installs them and runs these tests.

use std::fs;
use std::path::Path;
use std::process::Command;

use cmdgraph_wgsl::{Kernel, Module, Options, limits};
use rspirv::spirv::Capability;
use walkdir::WalkDir;

fn kernels_of(source: &str) -> Result<Vec<Kernel>, cmdgraph_wgsl::Error> {
    let module = Module::parse(source, &Options::default())?;
    module.kernel_names().map(|name| module.kernel(name)).collect()
}

/// A kernel with this body, which has `x` to read and write.
fn kernel(body: &str) -> Kernel {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
         @compute @workgroup_size(64) fn main() {{ {body} }}"
    );
    kernels_of(&source).unwrap().remove(0)
}

/// Each kernel in the repository and a few at the limits, with where it is from.
fn all_kernels() -> Vec<(String, Kernel)> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = WalkDir::new(repository).sort_by_file_name().into_iter();
    let mut all = Vec::new();
    for file in files.filter_entry(|it| it.file_name() != "target" && it.file_name() != ".git") {
        let path = file.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "wgsl") {
            let kernels = kernels_of(&fs::read_to_string(&path).unwrap());
            let kernels = kernels.unwrap_or_else(|why| panic!("{}: {why}", path.display()));
            let place = |it: &Kernel| format!("{} in {}", it.interface().name, path.display());
            all.extend(kernels.into_iter().map(|it| (place(&it), it)));
        }
    }
    assert!(all.len() > 20, "the sources were not found");

    let rows = limits::CONSTANT_BYTES / 4096;
    let (row, table) = ("1,".repeat(1024), "row,".repeat(rows as usize));
    let body = format!("const row = array<u32, 1024>({row}); x[0] = array({table})[x[1]][x[2]];");
    all.push(("the largest table".into(), kernel(&body)));
    all.push(("the empty kernel".into(), kernel("")));
    all
}

/// Gives a tool a file as its last argument, and fails if the tool does.
fn check(place: &str, command: &mut Command, code: impl AsRef<[u8]>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, code).unwrap();
    let output = command.arg(file.path()).output().expect("the tool is on the PATH");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "{place}: {complaints}");
}

#[test]
#[ignore = "needs spirv-val: see scripts/check-wgsl"]
fn all_spirv_is_valid() {
    for (place, kernel) in all_kernels() {
        let version = if kernel.interface().features.subgroups { "spv1.3" } else { "spv1.0" };
        check(&place, Command::new("spirv-val").args(["--target-env", version]), kernel.spirv());
    }
}

#[test]
#[ignore = "needs NVIDIA's ptxas: see scripts/check-wgsl"]
fn all_ptx_assembles() {
    for (place, kernel) in all_kernels() {
        check(&place, Command::new("ptxas").args(["-arch=sm_70", "-o", "/dev/null"]), kernel.ptx());
    }
}

/// The machine code for an H100, as text.
fn disassembly(kernel: &Kernel) -> String {
    let cubin = tempfile::NamedTempFile::new().unwrap();
    let mut ptxas = Command::new("ptxas");
    check(kernel.symbol(), ptxas.args(["-arch=sm_90", "-o"]).arg(cubin.path()), kernel.ptx());
    let output = Command::new("nvdisasm").arg("--print-code").arg(cubin.path()).output();
    let output = output.expect("nvdisasm is on the PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs NVIDIA's ptxas and nvdisasm: see scripts/check-wgsl"]
fn ptxas_keeps_a_loop_that_may_not_end() {
    let branches = |body: &str| {
        let code = disassembly(&kernel(&format!("let n = x[0]; {body} x[n] = 1;")));
        code.matches(" BRA ").count()
    };
    for endless in ["while n >= arrayLength(&x) {}", "for (var i = 0u; i != n; i += 2) {}"] {
        assert!(branches(endless) > branches(""), "{endless}");
    }
}

#[test]
#[ignore = "needs NVIDIA's ptxas and nvdisasm: see scripts/check-wgsl"]
fn ptxas_unrolls_a_counted_loop() {
    for counted in [
        "for (var i = 0u; i < 8; i++) { sum += x[i]; }",
        "for (var i = 0u; i < arrayLength(&x); i += 32) { sum += x[i]; }",
        "for (var i = 0u; i < arrayLength(&x) / 4; i++) { sum += x[i]; }",
        "var i = 0u; loop { if i >= arrayLength(&x) { break; } sum += x[i]; i++; }",
        "var i = 0u; loop { sum += x[i]; continuing { i++; break if i >= 8; } }",
    ] {
        let code = disassembly(&kernel(&format!("var sum = 0u; {counted} x[0] = sum;")));
        assert!(code.matches(" LDG").count() >= 4, "{counted}: {code}");
    }
}

#[test]
fn an_element_that_cannot_change_is_loaded_once() {
    let loads = |access: &str| {
        let source = format!(
            "@group(0) @binding(0) var<storage, {access}> x: array<u32>;
             @group(0) @binding(1) var<storage, read_write> y: array<u32>;
             fn next(i: u32) -> u32 {{ return x[i + 1]; }}
             @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
                 y[i] = next(i);
                 if i > 3 {{ y[i + 64] = next(i); }}
             }}"
        );
        kernels_of(&source).unwrap()[0].ptx().matches("ld.global").count()
    };
    assert_eq!([loads("read"), loads("read_write")], [1, 2]);
}

#[test]
fn spirv_needs_no_feature_that_the_interface_leaves_out() {
    for (place, kernel) in all_kernels() {
        let module = rspirv::dr::load_bytes(kernel.spirv()).unwrap();
        let has = |capability| {
            module.capabilities.iter().any(|it| it.operands[0].unwrap_capability() == capability)
        };
        let features = kernel.interface().features;
        assert_eq!(has(Capability::Float64), features.f64, "{place}");
        assert_eq!(has(Capability::Int64Atomics), features.atomic_int64, "{place}");
        assert_eq!(has(Capability::SubgroupDispatch), features.subgroups, "{place}");
        assert!(!has(Capability::Float16), "{place}");
    }
}
