// The few functions of NVIDIA's driver that nblab calls, on the processor. See stand_in.py.

#include <setjmp.h>
#include <ucontext.h>

#include <vector>

#include "stand_in.h"

using Kernel = void (*)(void**);

struct Launch {
  Kernel kernel;
  unsigned blocks[3], threads[3], shared;
  void** arguments;
};
struct Node {
  Launch launch;
  std::vector<Node*> needs;
  bool done;
};
using Graph = std::vector<Node*>;

// Each thread of a block has a stack of its own, and gives way to the others at a barrier.
constexpr int MOST_THREADS = 512, STACK = 1 << 15;
static struct Thread {
  jmp_buf paused;
  bool begun, done;
  float offered;
  char stack[STACK];
} threads[MOST_THREADS];
static struct Barrier { unsigned waiting, round; } of_block, of_warp[MOST_THREADS / 32];
static jmp_buf scheduler;
static const Launch* running;

static void give_way() {
  if (!_setjmp(threads[threadIdx.x].paused)) _longjmp(scheduler, 1);
}

static void meet(Barrier& barrier, unsigned count) {
  const unsigned round = barrier.round;
  if (++barrier.waiting == count) barrier.waiting = 0, barrier.round++;
  do give_way();
  while (barrier.round == round);
}

static void serve() {
  for (;;) running->kernel(running->arguments), threads[threadIdx.x].done = true, give_way();
}

static void resume(Thread& thread) {
  if (_setjmp(scheduler)) return;
  if (thread.begun) _longjmp(thread.paused, 1);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = thread.stack, context.uc_stack.ss_size = STACK, thread.begun = true;
  makecontext(&context, serve, 0);
  setcontext(&context);
}

static void play(Node& node) {
  if (node.done) return;
  for (Node* need : node.needs) play(*need);
  running = &node.launch, node.done = true;
  blockDim = {running->threads[0], 1}, gridDim = {running->blocks[0], running->blocks[1]};
  for (unsigned block = gridDim.x * gridDim.y; block--;) {
    blockIdx = {block % gridDim.x, block / gridDim.x};
    for (unsigned i = 0; i < blockDim.x; i++) threads[i].done = false;
    for (unsigned left = blockDim.x; left;)
      for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
        if (Thread& thread = threads[threadIdx.x]; !thread.done) resume(thread), left -= thread.done;
  }
}

extern "C" {
Place threadIdx, blockIdx, blockDim, gridDim;
int failure;  // What the next launch answers, for a test to set.

void __syncthreads() { meet(of_block, blockDim.x); }

float __shfl_xor_sync(unsigned, float value, int apart) {
  threads[threadIdx.x].offered = value;
  meet(of_warp[threadIdx.x / 32], 32);
  value = threads[threadIdx.x ^ apart].offered;
  meet(of_warp[threadIdx.x / 32], 32);
  return value;
}

int cuGraphCreate(Graph** made, int) { return *made = new Graph, 0; }
int cuGraphAddKernelNode_v2(Node** made, Graph* graph, Node** needs, long count, Launch* launch) {
  return graph->push_back(*made = new Node{*launch, {needs, needs + count}}), 0;
}
int cuGraphInstantiateWithFlags(Graph** made, Graph* graph, long) {
  return *made = new Graph(*graph), 0;
}
int cuGraphExecKernelNodeSetParams_v2(Graph*, Node* node, Launch* launch) {
  return node->launch = *launch, 0;
}

// Each kernel runs as late as the graph allows, so that a missing arrow gives a wrong result.
int cuGraphLaunch(Graph* graph, void*) {
  if (failure) return atomicExch(&failure, 0);
  for (Node* node : *graph) node->done = false;
  for (auto node = graph->rbegin(); node != graph->rend(); node++) play(**node);
  return 0;
}

int cuGraphExecDestroy(Graph* graph) { return delete graph, 0; }
int cuGraphDestroy(Graph* graph) {
  for (Node* node : *graph) delete node;
  return delete graph, 0;
}
int cuStreamSynchronize(void*) { return 0; }
int cuGetErrorString(int, const char** text) { return *text = "as the test asked", 0; }
}
