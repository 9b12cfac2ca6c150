#pragma once

/// Marks a class or a function that the shared library exports. Everything else in it is hidden.
#define GRIDSTREAM_API __attribute__((visibility("default")))

/// Marks the insides of an exported class, which would otherwise be exported with it.
#define GRIDSTREAM_HIDDEN __attribute__((visibility("hidden")))
