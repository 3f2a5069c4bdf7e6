#include "r/codec/codec.h"

// In a file of its own, since the tests build the codec with another.
std::size_t rmpipp::codec::segment_threshold() { return std::size_t{64} << 10U; }
