// The player's shuffle, with a thread for each place. There, step i moves what is at
// drawn_at(i) to place i, and puts item i in its stead. So whatever ends at a place can be traced
// back through the steps that drew it, and both devices arrive at the same order.

INLINE int drawn_at(const int* cursor, int i) {
  unsigned long long z = *(const unsigned long long*)cursor + i * 0x9E3779B97F4A7C15ull;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
  z = (z ^ z >> 27) * 0x94D049BB133111EBull;
  return ((z ^ z >> 31) >> 32) * (i + 1) >> 32;
}

// For each place, a list of the steps that draw it. Steps count from 1, so that 0 ends a list.
INLINE void list_steps(const int* cursor, int* heads, int* links, int count) {
  if (const int i = blockIdx.x * blockDim.x + threadIdx.x; i < count)
    links[i] = atomicExch(heads + drawn_at(cursor, i), i + 1);
}

INLINE void trace_back(const int* cursor, const int* heads, const int* links, const int* listed,
                       int* drawn, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  for (int place = i, until = count;; until = place, place = drawn_at(cursor, place)) {
    int last = 0;
    for (int step = heads[place]; step; step = links[step - 1])
      if (step <= until && step > last) last = step;
    if (last) {
      drawn[i] = listed[last - 1];
      return;
    }
  }
}

// One block lists the rows of the drawn sequences.
INLINE void spell_out(const int* drawn, const int* starts, int* order, int count) {
  for (int i = 0; i < count; i++) {
    const int start = starts[drawn[i]], length = starts[drawn[i] + 1] - start;
    for (int row = threadIdx.x; row < length; row += blockDim.x) order[row] = start + row;
    order += length;
  }
}
