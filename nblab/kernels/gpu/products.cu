// The matrix product, in float32 throughout. A "side" gives one factor's number at (line, k),
// where a line is a row of the left factor or a column of the right one. It is DEEP if
// neighbours in memory differ in k.

constexpr int THREADS = 256;

template <bool IS_DEEP, bool IS_ALIGNED>
struct Dense {
  static constexpr bool DEEP = IS_DEEP, ALIGNED = IS_ALIGNED;
  const float* at;
  int line_step, k_step;
  INLINE const float& operator()(int line, int k) const {
    if constexpr (ALIGNED) return DEEP ? at[line * line_step + k] : at[line + k * k_step];
    else return at[line * line_step + k * k_step];
  }
};

// Where the product's number (m, n) belongs in the result. Each part of a split depth has rows
// of its own.
struct InPlace {
  int rows;
  INLINE int row(int m, int) const { return blockIdx.y * rows + m; }
  INLINE int unit(int, int n) const { return n; }
};

// Carries LINES x DEPTH numbers of a side through registers into shared memory.
template <int LINES, int DEPTH, class Side>
struct Stage {
  static constexpr int FOURS = LINES * DEPTH / 4, EACH = (FOURS + THREADS - 1) / THREADS;
  float4 held[EACH];

  // Every other four of k is shifted, or turning a deep side would hit one bank twice.
  static INLINE int place(int line, int k) { return k * LINES + (line ^ (k & 4) * 4 % LINES); }
  static INLINE int line_of(int i) { return Side::DEEP ? i / 2 % LINES : i * 4 % LINES; }
  static INLINE int k_of(int i) {
    return Side::DEEP ? i % 2 * 4 + i / (2 * LINES) * 8 : i * 4 / LINES;
  }

  INLINE void fetch(const Side& side, int first_line, int lines, int first_k, int depth) {
    constexpr int DK = Side::DEEP, DL = !Side::DEEP;
#pragma unroll
    for (int j = 0; j < EACH; j++) {
      const int i = threadIdx.x + j * THREADS, line = first_line + line_of(i);
      const int k = first_k + k_of(i);
      if (FOURS % THREADS && i >= FOURS) continue;
      auto inside = [&](int n) { return line + n * DL < lines && k + n * DK < depth; };
      auto one = [&](int n) { return inside(n) ? side(line + n * DL, k + n * DK) : 0.0f; };
      if constexpr (Side::ALIGNED)
        if (inside(3)) {
          held[j] = *(const float4*)&side(line, k);
          continue;
        }
      held[j] = float4{one(0), one(1), one(2), one(3)};
    }
  }

  INLINE void put(float* shared) const {
#pragma unroll
    for (int j = 0; j < EACH; j++) {
      const int i = threadIdx.x + j * THREADS;
      if (FOURS % THREADS && i >= FOURS) continue;
      float* to = shared + place(line_of(i), k_of(i));
      if constexpr (Side::DEEP)
        to[0] = held[j].x, to[LINES] = held[j].y, to[2 * LINES] = held[j].z,
        to[3 * LINES] = held[j].w;
      else *(float4*)to = held[j];
    }
  }

  // A thread's own lines come in fours, spread evenly over the tile.
  template <int OWN>
  static INLINE int own_line(int seat, int i) {
    return i / 4 * (4 * LINES / OWN) + seat * 4 + i % 4;
  }

  template <int OWN>
  static INLINE void take(float (&own)[OWN], const float* shared, int seat, int k) {
#pragma unroll
    for (int i = 0; i < OWN; i += 4) {
      const float4 four = *(const float4*)(shared + place(own_line<OWN>(seat, i), k));
      own[i] = four.x, own[i + 1] = four.y, own[i + 2] = four.z, own[i + 3] = four.w;
    }
  }
};

// A block makes a tile of TALL x WIDE numbers, and a thread DOWN x ACROSS of them. That leaves
// several teams of threads, which share the depth: so even a small product fills the card.
template <int LOADS, int TALL, int WIDE, int DOWN, int ACROSS, int DEPTH, class Left, class Right,
          class Where, class Load, class Finish>
INLINE void multiply(Left left, Right right, Where where, int rows, int columns, int depth,
                     int depth_of_part, Load load, Finish finish) {
  constexpr int TEAM = TALL / DOWN * (WIDE / ACROSS), TEAMS = THREADS / TEAM;
  constexpr int SHARE = DEPTH / TEAMS, TILE = TALL * WIDE, STAGE = (TALL + WIDE) * DEPTH;
  constexpr int SLOTS = 8192 / TILE < TEAMS ? 8192 / TILE : TEAMS;
  constexpr int ROOM = 2 * STAGE > SLOTS * TILE ? 2 * STAGE : SLOTS * TILE;
  __shared__ float4 room[ROOM / 4];
  float* shared = (float*)room;

  const int tiles_across = (columns + WIDE - 1) / WIDE;
  const int top = blockIdx.x / tiles_across * TALL, first = blockIdx.x % tiles_across * WIDE;
  const int team = threadIdx.x / TEAM, y = threadIdx.x % TEAM / (WIDE / ACROSS);
  const int x = threadIdx.x % (WIDE / ACROSS), start = blockIdx.y * depth_of_part;
  const int stop = start + depth_of_part < depth ? start + depth_of_part : depth;

  using A = Stage<TALL, DEPTH, Left>;
  using B = Stage<WIDE, DEPTH, Right>;
  A a;
  B b;
  float sums[DOWN][ACROSS] = {};
  a.fetch(left, top, rows, start, stop), b.fetch(right, first, columns, start, stop);
  for (int k = start, half = 0; k < stop; k += DEPTH, half ^= 1) {
    float *of_a = shared + half * STAGE, *of_b = of_a + TALL * DEPTH;
    a.put(of_a), b.put(of_b);
    __syncthreads();
    if (k + DEPTH < stop)
      a.fetch(left, top, rows, k + DEPTH, stop), b.fetch(right, first, columns, k + DEPTH, stop);
#pragma unroll
    for (int step = 0; step < SHARE; step++) {
      float down[DOWN], along[ACROSS];
      A::take(down, of_a, y, team * SHARE + step), B::take(along, of_b, x, team * SHARE + step);
#pragma unroll
      for (int i = 0; i < DOWN; i++)
#pragma unroll
        for (int j = 0; j < ACROSS; j++) sums[i][j] += down[i] * along[j];
    }
  }

  for (int turn = 0; turn < TEAMS / SLOTS; turn++) {
    __syncthreads();
    if (team / SLOTS != turn) continue;
#pragma unroll
    for (int i = 0; i < DOWN; i++)
#pragma unroll
      for (int j = 0; j < ACROSS; j += 4) {
        const int m = A::template own_line<DOWN>(y, i), n = B::template own_line<ACROSS>(x, j);
        float4& slot = room[(team % SLOTS * TILE + m * WIDE + n) / 4];
        const float4 old = turn ? slot : float4{0, 0, 0, 0};
        const float* s = sums[i] + j;
        slot = float4{old.x + s[0], old.y + s[1], old.z + s[2], old.w + s[3]};
      }
  }
  __syncthreads();

  constexpr int SEVERAL = TILE < 8 * THREADS ? (TILE + THREADS - 1) / THREADS : 8;
#pragma unroll 1
  for (int i = threadIdx.x; i < TILE; i += SEVERAL * THREADS) {
    float loaded[SEVERAL][LOADS];
#pragma unroll
    for (int j = 0; j < SEVERAL; j++) {
      const int m = top + (i + j * THREADS) / WIDE, n = first + (i + j * THREADS) % WIDE;
      if (m < rows && n < columns) load(where.row(m, n), where.unit(m, n), loaded[j]);
    }
#pragma unroll
    for (int j = 0; j < SEVERAL; j++) {
      const int m = top + (i + j * THREADS) / WIDE, n = first + (i + j * THREADS) % WIDE;
      float sum = 0;
#pragma unroll
      for (int slot = 0; slot < SLOTS; slot++) sum += shared[slot * TILE + i + j * THREADS];
      if (m < rows && n < columns) finish(where.row(m, n), where.unit(m, n), loaded[j], sum);
    }
  }
}
