#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

namespace ratewell::memory {

/// Takes large blocks straight from the system. malloc would keep each table that a shard has
/// outgrown, and the process would be far larger than `--max-memory`.
template <class T>
struct PageAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)

  static constexpr bool is_large(std::size_t count) { return count * sizeof(T) >= 8192; }

  T* allocate(std::size_t count) {
    if (!is_large(count)) return std::allocator<T>().allocate(count);
    void* pages = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return static_cast<T*>(pages);
  }

  void deallocate(T* block, std::size_t count) {
    if (!is_large(count)) return std::allocator<T>().deallocate(block, count);
    munmap(block, count * sizeof(T));
  }

  bool operator==(const PageAllocator&) const = default;
};

}  // namespace ratewell::memory
