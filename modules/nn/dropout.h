// Dropout, in one pass and with no stored mask.
#pragma once

#include "core/random.h"

// Zeroes each element with probability `rate`, in [0, 1), and divides the rest by 1 − rate. Advances the
// stream.
bool neap_dropout(NeapTensor *out, const NeapTensor *x, NeapRandom *stream, double rate);
