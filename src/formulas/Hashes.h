// The hashes by which feature layers put ids into buckets. A hash is a uint64.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// FarmHash's Fingerprint64 of each integer's decimal text.
Val fingerprintOfDecimal(Val ids);
/// SipHash-2-4 of that text.
Val sipHashOfDecimal(Val ids, uint64_t key0, uint64_t key1);
/// TensorFlow's FingerprintCat64, which makes one hash of two.
Val joinHashes(Val first, Val second);
/// The int64 remainder of `hash` over a positive `count`.
Val bucketOf(Val hash, int64_t count);

} // namespace lathe
