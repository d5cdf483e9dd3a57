// Images as the sides of a product, so that no patch is ever copied out, and pooling.

template <int CHANNELS, int HEIGHT, int WIDTH, int SIZE, int STRIDE, int BORDER>
struct Window {
  static constexpr unsigned DOWN = (HEIGHT + 2 * BORDER - SIZE) / STRIDE + 1;
  static constexpr unsigned ALONG = (WIDTH + 2 * BORDER - SIZE) / STRIDE + 1;
  static constexpr unsigned PLACES = DOWN * ALONG, PIXELS = HEIGHT * WIDTH, SQUARE = SIZE * SIZE;

  // The pixel under a filter's tap at a place. Places are counted through the whole batch.
  static INLINE float pixel(const float* images, int pitch, unsigned place, unsigned tap) {
    const unsigned y = place % PLACES / ALONG * STRIDE + tap % SQUARE / SIZE - BORDER;
    const unsigned x = place % ALONG * STRIDE + tap % SIZE - BORDER;
    if (BORDER && (y >= HEIGHT || x >= WIDTH)) return 0;
    return images[place / PLACES * pitch + tap / SQUARE * PIXELS + y * WIDTH + x];
  }

  // The place where a tap lies on a pixel, or -1.
  static INLINE int place_of(unsigned pixel, unsigned tap) {
    const unsigned y = pixel % PIXELS / WIDTH + BORDER - tap % SQUARE / SIZE;
    const unsigned x = pixel % WIDTH + BORDER - tap % SIZE;
    const bool there = y % STRIDE == 0 && x % STRIDE == 0 && y / STRIDE < DOWN && x / STRIDE < ALONG;
    return there ? int(y / STRIDE * ALONG + x / STRIDE) : -1;
  }

  struct Loose {
    static constexpr bool DEEP = false, ALIGNED = false;
  };
  struct Deep {
    static constexpr bool DEEP = true, ALIGNED = false;
  };

  // Forward: filters times these.
  struct Patches : Loose {
    const float* images;
    int pitch;
    INLINE float operator()(int place, int tap) const { return pixel(images, pitch, place, tap); }
  };

  // Backward: these two, where k counts each filter's square.
  struct ByChannel : Deep {
    const float* filters;
    int filter_step, tap_step;
    INLINE float operator()(unsigned channel, unsigned k) const {
      return filters[k / SQUARE * filter_step + (channel * SQUARE + k % SQUARE) * tap_step];
    }
  };
  struct Reached : Loose {
    const float* deltas;
    int pitch;
    INLINE float operator()(unsigned pixel, unsigned k) const {
      const int place = place_of(pixel, k);
      return place < 0 ? 0 : deltas[pixel / PIXELS * pitch + k / SQUARE * PLACES + place];
    }
  };

  // The filters' gradient: these two. One more tap, which always sees 1, gives the bias's.
  struct ByFilter : Deep {
    const float* deltas;
    int pitch;
    INLINE float operator()(unsigned filter, unsigned place) const {
      return deltas[place / PLACES * pitch + filter * PLACES + place % PLACES];
    }
  };
  struct ByTap : Deep {
    const float* images;
    int pitch;
    INLINE float operator()(int tap, int place) const {
      return tap == CHANNELS * SQUARE ? 1 : pixel(images, pitch, place, tap);
    }
  };

  static INLINE float pooled_pixel(const float* image, unsigned unit, unsigned tap) {
    return pixel(image, 0, unit % PLACES, unit / PLACES * SQUARE + tap);
  }

  // Of equal largest ones, the first.
  static INLINE int largest_tap(const float* image, int unit, float& largest) {
    int found = 0;
    largest = pooled_pixel(image, unit, 0);
    for (int tap = 1; tap < SQUARE; tap++)
      if (const float x = pooled_pixel(image, unit, tap); x > largest) largest = x, found = tap;
    return found;
  }

  template <bool LARGEST>
  static INLINE float pool(const float* image, int unit) {
    float x = 0;
    if constexpr (LARGEST) largest_tap(image, unit, x);
    else for (int tap = 0; tap < SQUARE; tap++) x += pooled_pixel(image, unit, tap);
    return LARGEST ? x : x * (1.0f / SQUARE);
  }

  // A pixel collects from the windows that hold it, so no two threads write to one place.
  template <bool LARGEST>
  static INLINE float unpool(const float* image, const float* deltas, unsigned unit) {
    float sum = 0, largest;
    for (int y = unit % PIXELS / WIDTH % STRIDE; y < SIZE; y += STRIDE)
      for (int x = unit % WIDTH % STRIDE; x < SIZE; x += STRIDE) {
        const int place = place_of(unit, y * SIZE + x), pooled = unit / PIXELS * PLACES + place;
        if (place >= 0 && (!LARGEST || largest_tap(image, pooled, largest) == y * SIZE + x))
          sum += deltas[pooled];
      }
    return LARGEST ? sum : sum * (1.0f / SQUARE);
  }
};

// Where the product's number for a channel and a pixel of the batch belongs.
template <unsigned PIXELS>
struct InImages {
  INLINE int row(int, unsigned pixel) const { return pixel / PIXELS; }
  INLINE int unit(int channel, unsigned pixel) const { return channel * PIXELS + pixel % PIXELS; }
};

INLINE float sum_of_parts(const float* first, int parts, int step) {
  float sum = 0;
#pragma unroll 16
  for (int part = 0; part < parts; part++) sum += first[part * step];
  return sum;
}
