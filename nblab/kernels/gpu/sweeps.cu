// What every generated kernel builds on. No sum here depends on timing, so runs repeat exactly.

#define INLINE __device__ __forceinline__

constexpr int WARP = 32;

// These pass NaN on, since that is how a diverging run is noticed. fmaxf and fminf would not.
INLINE float maximum(float x, float floor) { return x < floor ? floor : x; }
INLINE float minimum(float x, float ceiling) { return x > ceiling ? ceiling : x; }
INLINE float sign(float x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

// A row of one of the tables that the cursor points at. Its last cell lists the rows' numbers.
INLINE float* table_row(const float* cursor, int table, int row, int width) {
  const long long* cells = (const long long*)cursor;
  return (float*)cells[table] + (long long)((const int*)cells[ORDER])[row] * width;
}

template <class... Counters>
INLINE float noise(Counters... counters) {
  unsigned state = 0;
  auto stir = [&](float counter) {
    state += (unsigned)(int)counter + NOISE_STEP;
    state = (state ^ state >> 16) * NOISE_FIRST;
    state = (state ^ state >> 15) * NOISE_SECOND;
    state ^= state >> 16;
  };
  (stir(counters), ...);
  return (state >> 8) * (1.0f / (1 << 24));
}

template <bool LARGEST>
INLINE float across_warp(float x) {
#pragma unroll
  for (int apart = WARP / 2; apart; apart /= 2) {
    const float other = __shfl_xor_sync(~0u, x, apart);
    x = LARGEST ? fmaxf(x, other) : x + other;
  }
  return x;
}

// The total or the largest of value(unit) over a row, found by one warp.
template <bool LARGEST, class Value>
INLINE float across(int units, Value value) {
  float x = LARGEST ? __uint_as_float(0xff800000u) : 0;
  for (int unit = threadIdx.x % WARP; unit < units; unit += WARP)
    x = LARGEST ? maximum(x, value(unit)) : x + value(unit);
  return across_warp<LARGEST>(x);
}

// Each block has a cell of the tally to itself, so no two ever add to the same one.
INLINE void tally(float* cells, float x) {
  __shared__ float of_warps[WARP];
  x = across_warp<false>(x);
  if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = x;
  __syncthreads();
  if (threadIdx.x < WARP) {
    x = across_warp<false>(threadIdx.x < blockDim.x / WARP ? of_warps[threadIdx.x] : 0);
    if (threadIdx.x == 0) cells[blockIdx.x] += x;
  }
  __syncthreads();
}

// Sweeps a matrix. A thread loads for several numbers before it stores any, to wait only once.
template <int LOADS, class Load, class Finish>
INLINE void each(int rows, int units, Load load, Finish finish) {
  constexpr int SEVERAL = 4;
  const unsigned count = rows * units, stride = gridDim.x * blockDim.x;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += SEVERAL * stride) {
    float loaded[SEVERAL][LOADS];
#pragma unroll
    for (int j = 0; j < SEVERAL; j++)
      if (const unsigned at = i + j * stride; at < count) load(at / units, at % units, loaded[j]);
#pragma unroll
    for (int j = 0; j < SEVERAL; j++)
      if (const unsigned at = i + j * stride; at < count)
        finish(at / units, at % units, loaded[j], 0.0f);
  }
}
