// Part of the program on glibc alone. If that is static, its start-up code registers all frames
// with the unwinder, which sorts them at the first exception, for longer than a small model takes
// to convert. With none registered, the unwinder searches the table that the linker has sorted.

// The linker's --wrap gives these their names.
// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming)
extern "C" {
void __wrap___register_frame_info(const void *, void *) {}
void *__wrap___deregister_frame_info(const void *) { return nullptr; }
}
// NOLINTEND(*-reserved-identifier, readability-identifier-naming)
