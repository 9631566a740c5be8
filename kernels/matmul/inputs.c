// Quantises inputs to the blocks that the weights' scheme takes.
#include "inputs.h"
#include "product.h"

// Weights are widened into the high byte, so 32 products with this just fit 32 bits.
enum { LARGEST_WIDE = 2047, LARGEST_NARROW = 127 };

typedef struct {
    float scale, inverse;
} Step;

// A NaN or an infinity among the values makes the scale, and so the product, NaN.
INLINE Step step_for(const float *values, int count, int largest_integer) {
    __m256i top = _mm256_setzero_si256();
    for (int i = 0; i < count; i += LANES)
        top = _mm256_max_epi32(top, (__m256i)((i32x8)load(values + i) & INT32_MAX));
    top = _mm256_max_epi32(top, _mm256_permute4x64_epi64(top, 0x4E));
    top = _mm256_max_epi32(top, _mm256_shuffle_epi32(top, 0x4E));
    const float most = ((f32x8)_mm256_max_epi32(top, _mm256_shuffle_epi32(top, 0xB1)))[0];
    return (Step){most / largest_integer, most > 1e-30f ? largest_integer / most : 0};
}

// Sixteen values as int16, in the order 0-3, 8-11, 4-7, 12-15.
INLINE __m256i rounded(const float *values, Step step) {
    return _mm256_packs_epi32(_mm256_cvtps_epi32(load(values) * step.inverse),
                              _mm256_cvtps_epi32(load(values + LANES) * step.inverse));
}

// Stores 32 values as bytes. Returns the sums of bytes 0, 1 and of bytes 2, 3 of the first four
// words in one word, and those of the last four in the next.
INLINE u16x8 store_bytes(const float *values, Step step, Word *to) {
    const __m256i packed = _mm256_packs_epi16(rounded(values, step), rounded(values + 16, step));
    const __m256i bytes =
        _mm256_permutevar8x32_epi32(packed, (__m256i)(i32x8){0, 4, 1, 5, 2, 6, 3, 7});
    memcpy(to, &bytes, sizeof bytes);
    __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4E));
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xB1));
    return (u16x8)_mm_unpacklo_epi32(_mm256_castsi256_si128(sums),
                                     _mm256_extracti128_si256(sums, 1));
}

INLINE Word word_of(unsigned low, unsigned high) { return (Word)((low & 0xFFFF) | high << 16); }

static void quantize_wide(const float *values, WideInput *to) {
    const Step step = step_for(values, 32, LARGEST_WIDE);
    to->scale = step.scale / 256;
    UNROLLED (half, 2) {
        const u16x16 v = (u16x16)rounded(values + 16 * half, step);
        const u16x16 ordered = SHUFFLE(v, v, 0, 2, 1, 3, 8, 10, 9, 11, 4, 6, 5, 7, 12, 14, 13, 15);
        memcpy(to->values + 8 * half, &ordered, sizeof ordered);
    }
}

static void quantize_narrow(const float *values, int zero, NarrowInput *to) {
    const Step step = step_for(values, 32, LARGEST_NARROW);
    const u16x8 sums = store_bytes(values, step, to->values);
    to->scale = step.scale;
    to->start = word_of(-zero * (sums[0] + sums[2]), -zero * (sums[1] + sums[3]));
}

static void quantize_nested(const float *values, Format format, NestedInput *to) {
    const Step step = step_for(values, 256, LARGEST_NARROW);
    uint16_t totals[16] = {0};
    to->scale = step.scale;
    for (int i = 0; i < 8; i++) {
        const u16x8 sums = store_bytes(values + 32 * i, step, to->values + 8 * i);
        const u16x8 starts = sums * (uint16_t)-format.zero;
        memcpy(to->starts + 2 * i, &starts, 2 * sizeof(Word));
        UNROLLED (half, 2)
            totals[format.group == 16 ? 2 * i + half : i] += sums[2 * half] + sums[2 * half + 1];
    }
    if (format.has_mins) memcpy(to->sums, totals, sizeof totals);
}

size_t quantized_input_size(Type weights, int64_t columns) {
    switch (format_of(weights).scheme) {
    case WIDE: return columns / 32 * sizeof(WideInput);
    case NARROW: return columns / 32 * sizeof(NarrowInput);
    default: return columns / 256 * sizeof(NestedInput);
    }
}

void quantize_input(Type weights, const float *input, int64_t columns, void *quantized) {
    const Format format = format_of(weights);
    const int size = format.scheme == NESTED ? 256 : 32;
    for (int64_t i = 0; i < columns / size; i++, input += size) {
        switch (format.scheme) {
        case WIDE: quantize_wide(input, (WideInput *)quantized + i); break;
        case NARROW: quantize_narrow(input, format.zero, (NarrowInput *)quantized + i); break;
        case NESTED: quantize_nested(input, format, (NestedInput *)quantized + i);
        }
    }
}
