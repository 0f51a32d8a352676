//! Loading the driver and calling it.
//!
//! cudarc binds one CUDA version for the whole build, which is the user's to choose and may be as
//! old as 11.4. So only what every version has comes from cudarc; the rest is declared here.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::LazyLock;

pub(super) use cudarc::driver::sys;
use libloading::Library;
use sys::{CUcontext, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUmodule, CUresult, CUstream};

use crate::backend::{Fault, Outcome};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A CUDA version as the driver counts it: 1000 × major + 10 × minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(i32);

impl Version {
    pub const OLDEST: Self = Self(12_040);
    /// Conditional nodes gain `else` and `switch`.
    pub const BRANCHES: Self = Self(12_080);
    /// A child graph can be moved into its parent, and may then allocate.
    pub const MOVED_GRAPHS: Self = Self(12_090);
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

/// Calls a function that cudarc binds or, after `driver =>`, one of [`Driver`]'s, and gives an
/// [`Outcome`] that names it.
macro_rules! call {
    ($name:ident($($arg:expr),* $(,)?)) => {
        $crate::backend::cuda::driver::check(
            stringify!($name),
            $crate::backend::cuda::driver::sys::$name($($arg),*),
        )
    };
    ($driver:expr => $name:ident($($arg:expr),* $(,)?)) => {
        $crate::backend::cuda::driver::check(stringify!($name), ($driver.$name)($($arg),*))
    };
}
pub(super) use call;

pub(super) fn check(call: &'static str, result: CUresult) -> Outcome<()> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut name = c"an unknown error".as_ptr();
    // SAFETY: on success the driver gives a static string, and the library is never unloaded.
    let name = unsafe {
        let known = sys::cuGetErrorName(result, &mut name) == CUresult::CUDA_SUCCESS;
        known.then(|| CStr::from_ptr(name).to_str().ok()).flatten()
    };
    let call = call.trim_end_matches("_v2");
    Err(Fault::Call { call, name: name.unwrap_or("an unknown error"), code: result as u32 })
}

/// Whether a call failed with `result`.
pub(super) fn is(fault: &Fault, result: CUresult) -> bool {
    matches!(fault, Fault::Call { code, .. } if *code == result as u32)
}

/// Turns a query's outcome into whether the work has ended.
pub(super) fn ready(query: Outcome<()>) -> Outcome<bool> {
    match query {
        Err(fault) if is(&fault, CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}

macro_rules! entry_points {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// The initialised driver, with the entry points that not every cudarc build binds.
        #[allow(non_snake_case)]
        pub(super) struct Driver {
            pub version: Version,
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> CUresult,)*
        }

        impl Driver {
            fn resolve(library: ManuallyDrop<Library>, version: Version) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the one in `cuda.h`, and the library is never unloaded.
                unsafe { Ok(Self { version, $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

entry_points! {
    cuFuncGetName(*mut *const c_char, CUfunction);
    cuFuncGetParamInfo(CUfunction, usize, *mut usize, *mut usize);
    cuGraphAddNode_v2(*mut CUgraphNode, CUgraph, *const CUgraphNode, *const EdgeData, usize, *mut NodeParams);
    cuGraphConditionalHandleCreate(*mut u64, CUgraph, CUcontext, c_uint, c_uint);
    cuGraphExecNodeSetParams(CUgraphExec, CUgraphNode, *mut NodeParams);
    cuModuleEnumerateFunctions(*mut CUfunction, c_uint, CUmodule);
    cuModuleGetFunctionCount(*mut c_uint, CUmodule);
    cuStreamWriteValue32_v2(CUstream, u64, u32, c_uint);
}

impl Driver {
    /// The driver, or why it cannot be used. cudarc panics on a missing library or symbol, so none
    /// of its functions is called before this has succeeded.
    pub fn get() -> Outcome<&'static Self> {
        static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(Driver::load);
        DRIVER.as_ref().map_err(|why| Fault::Unavailable(why.clone()))
    }

    fn load() -> Result<Self, String> {
        // SAFETY: NVIDIA's library is trusted, and does no harm by being loaded.
        let library = unsafe { Library::new(LIBRARY) }
            .map_err(|_| format!("no NVIDIA driver is installed: {LIBRARY} cannot be loaded"))?;
        let unusable = |why: &dyn fmt::Display| format!("the NVIDIA driver cannot be used: {why}");
        let mut version = Version(0);
        // SAFETY: every driver has this function, which only writes the number.
        unsafe { call!(cuDriverGetVersion(&mut version.0)) }.map_err(|fault| unusable(&fault))?;
        if version < Version::OLDEST {
            let oldest = Version::OLDEST;
            return Err(unusable(&format_args!("it has CUDA {version}, and {oldest} is needed")));
        }
        // SAFETY: no flags are defined.
        unsafe { call!(cuInit(0)) }.map_err(|fault| unusable(&fault))?;
        Self::resolve(ManuallyDrop::new(library), version).map_err(|error| unusable(&error))
    }
}

/// `CUgraphEdgeData`.
#[repr(C)]
pub(super) struct EdgeData {
    from_port: u8,
    to_port: u8,
    kind: u8,
    reserved: [u8; 5],
}

impl EdgeData {
    pub const PROGRAMMATIC: Self = Self { from_port: 1, to_port: 0, kind: 1, reserved: [0; 5] };
}

/// `CUgraphNodeParams`, whose unused bytes must be zero.
#[repr(C)]
pub(super) struct NodeParams {
    kind: NodeKind,
    reserved: [u32; 3],
    payload: [u64; 30],
}

/// `CUgraphNodeType`.
#[repr(u32)]
enum NodeKind {
    Kernel = 0,
    Copy = 1,
    Child = 4,
    Conditional = 13,
}

/// `CUDA_KERNEL_NODE_PARAMS_v3`, up to the last member that is not zero.
#[repr(C)]
pub(super) struct KernelParams {
    pub function: CUfunction,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    /// An `unsigned` and its padding: CUDA's platforms are all little-endian.
    pub local_bytes: u64,
    pub args: *mut *mut c_void,
}

/// `CUDA_MEMCPY_NODE_PARAMS`.
#[repr(C)]
pub(super) struct CopyParams {
    pub flags: u64,
    pub context: CUcontext,
    pub copy: sys::CUDA_MEMCPY3D,
}

/// `CUDA_CHILD_GRAPH_NODE_PARAMS`.
#[repr(C)]
pub(super) struct ChildParams {
    pub graph: CUgraph,
    /// 1 to move the graph into the node, 0 to clone it.
    pub moved: u64,
}

/// `CUDA_CONDITIONAL_NODE_PARAMS`.
#[repr(C)]
pub(super) struct ConditionalParams {
    pub handle: u64,
    pub kind: ConditionalKind,
    pub body_count: c_uint,
    /// Set by the driver.
    pub bodies: *mut CUgraph,
    pub context: CUcontext,
}

/// `CUgraphConditionalNodeType`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum ConditionalKind {
    If = 0,
    Switch = 2,
}

impl NodeParams {
    fn new<T>(kind: NodeKind, params: T) -> Self {
        const { assert!(size_of::<T>() <= size_of::<[u64; 29]>() && align_of::<T>() <= 8) };
        let mut node = Self { kind, reserved: [0; 3], payload: [0; 30] };
        // SAFETY: the payload is large enough and aligned, as just asserted.
        unsafe { node.payload.as_mut_ptr().cast::<T>().write(params) };
        node
    }

    pub fn kernel(params: KernelParams) -> Self {
        Self::new(NodeKind::Kernel, params)
    }

    pub fn copy(params: CopyParams) -> Self {
        Self::new(NodeKind::Copy, params)
    }

    pub fn child(params: ChildParams) -> Self {
        Self::new(NodeKind::Child, params)
    }

    pub fn conditional(params: ConditionalParams) -> Self {
        Self::new(NodeKind::Conditional, params)
    }

    /// Where the driver lists the bodies of a conditional node that it has added.
    pub fn bodies(&self) -> *const CUgraph {
        let word = std::mem::offset_of!(ConditionalParams, bodies) / size_of::<u64>();
        std::ptr::with_exposed_provenance(self.payload[word] as usize)
    }
}
