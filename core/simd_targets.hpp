#pragma once

// Include before Highway. On x86 it leaves AVX-512, AVX2 and the baseline; each further target costs build time.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
