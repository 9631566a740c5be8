// Quantised inputs. Each scheme has a block of its own.
#pragma once

#include "formats.h"

// Two 16-bit numbers, or four bytes: what meets one lane of weights.
typedef int32_t Word;

typedef struct {
    float scale;
    Word values[16]; // of each four values, first the even ones and then the odd ones
} WideInput;

// A group's 16-bit sums begin at -zero × the inputs that they will meet.
typedef struct {
    float scale;
    Word start;
    Word values[8];
} NarrowInput;

typedef struct {
    float scale;
    union {
        Word starts[16];
        Word sums[8]; // of each group, for the mins
    };
    Word values[64];
} NestedInput;
