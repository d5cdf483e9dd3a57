// Just enough of CUDA C++ for an ordinary compiler to build nblab's kernels. See stand_in.py.

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static  // Blocks run one after another.

struct Place { unsigned x, y; };
struct alignas(16) float4 { float x, y, z, w; };

extern "C" {
extern Place threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();
float __shfl_xor_sync(unsigned lanes, float value, int apart);
float expf(float), logf(float), log1pf(float), tanhf(float), sinf(float), cosf(float);
float sqrtf(float), fabsf(float), powf(float, float), fmaxf(float, float);
}

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline int atomicExch(int* cell, int value) { return __atomic_exchange_n(cell, value, 0); }

// A kernel's arguments come as a list of their addresses.
template <class... Kinds>
void call_with(void (*kernel)(Kinds...), void** arguments) {
  struct InOrder {
    InOrder(void (*kernel)(Kinds...), Kinds... values) { kernel(values...); }
  };
  InOrder{kernel, *(Kinds*)*arguments++...};
}
