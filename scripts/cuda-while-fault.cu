// Shows why cmdgraph does not use CUDA's `while` nodes: beside long kernels on other streams, one
// faults an H100 (driver 580.178) within a second, with Xid 13, SKEDCHECK22_INVALIDATE_ACTIVE_QMD.
// The same rounds as a row of `if` nodes do not. It needs CUDA 13, and holds no cmdgraph code.
//
//   nvcc -arch=native cuda-while-fault.cu && ./a.out if && ./a.out while
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

static void check(cudaError_t status) {
  if (!status) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(status));
  _Exit(1);
}

constexpr unsigned ROUNDS = 20, GROUPS = 1024;

__global__ void spin(unsigned* x) {
  unsigned value = x[blockIdx.x];
  for (int i = 0; i < 30000; i++) value = (value ^ (value >> 15)) * 1664525 + 1013904223;
  x[blockIdx.x] = value;
}

__global__ void reset(unsigned* left) { *left = ROUNDS; }
__global__ void count_down(unsigned* left) { --*left; }
__global__ void decide(unsigned* left, cudaGraphConditionalHandle again) { cudaGraphSetConditional(again, *left != 0); }

// A graph whose every node follows the one before.
struct Chain {
  cudaGraph_t graph;
  cudaGraphNode_t last = nullptr;

  template <class... Args>
  void launch(void (*kernel)(Args...), unsigned groups, Args... args) {
    void* pointers[] = {&args...};
    cudaKernelNodeParams params{(void*)kernel, dim3(groups), dim3(1), 0, pointers, nullptr};
    cudaGraphNode_t before = last;
    check(cudaGraphAddKernelNode(&last, graph, &before, before != nullptr, &params));
  }

  void count_down_under(cudaGraphConditionalNodeType type, unsigned* left) {
    cudaGraphNodeParams params{};
    params.type = cudaGraphNodeTypeConditional;
    params.conditional.type = type;
    params.conditional.size = 1;
    check(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, 0, 0));
    launch(decide, 1, left, params.conditional.handle);
    cudaGraphNode_t before = last;
    check(cudaGraphAddNode(&last, graph, &before, nullptr, 1, &params));
    Chain body{params.conditional.phGraph_out[0]};
    body.launch(count_down, 1, left);
    if (type == cudaGraphCondTypeWhile) body.launch(decide, 1, left, params.conditional.handle);
  }
};

static void replay_for_seconds(std::string kind) {
  Chain chain{};
  unsigned* words;
  check(cudaGraphCreate(&chain.graph, 0));
  check(cudaMalloc(&words, GROUPS * sizeof(unsigned)));
  chain.launch(reset, 1, words);
  if (kind == "while") chain.count_down_under(cudaGraphCondTypeWhile, words);
  for (unsigned round = 0; round < ROUNDS; round++) {
    if (kind == "if") chain.count_down_under(cudaGraphCondTypeIf, words);
    if (kind == "long") chain.launch(spin, GROUPS, words), chain.launch(reset, 1, words);
  }
  cudaGraphExec_t instance;
  cudaStream_t stream;
  check(cudaGraphInstantiate(&instance, chain.graph, 0));
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  using Clock = std::chrono::steady_clock;
  for (auto end = Clock::now() + std::chrono::seconds(5); Clock::now() < end;) {
    check(cudaGraphLaunch(instance, stream));
    check(cudaStreamSynchronize(stream));
  }
}

int main(int argc, char** argv) {
  std::string kind = argc == 2 ? argv[1] : "";
  if (kind != "if" && kind != "while") return fputs("give `if` or `while`\n", stderr), 2;
  std::vector<std::thread> threads;
  for (int i = 0; i < 5; i++) threads.emplace_back(replay_for_seconds, i < 2 ? "long" : kind);
  for (auto& thread : threads) thread.join();
  puts("no fault");
}
