// A finding ends the process by a signal, since status 1 would pass for a refusal.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char *__asan_default_options() {
  // MLIR's libraries are not instrumented, so they would not lift the poison that the inline
  // allocators of their headers lay.
  return "abort_on_error=1:allow_user_poisoning=0:detect_leaks=0:malloc_context_size=4:"
         "quarantine_size_mb=32";
}

extern "C" [[gnu::visibility("default")]] const char *__ubsan_default_options() {
  return "abort_on_error=1:print_stacktrace=1";
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
