#pragma once

#include <weft/int.h>

#include <algorithm>
#include <concepts>
#include <cstring>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <vector>

namespace weft {

/// Like std::vector, but up to N elements need no allocation. Every op makes a few shapes, and allocating them would
/// cost more than a small kernel does. One of integers converts to and from std::vector.
template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;
  using size_type = std::size_t;
  using iterator = T*;
  using const_iterator = const T*;

  // Not `= default`, with which `{}` would zero the storage.
  SmallVector() noexcept {}
  // With a std::size_t, Clang would take `Shape({2})` for two zeros.
  explicit SmallVector(Int length, const T& value = T()) : SmallVector() {
    const auto count = static_cast<std::size_t>(length);
    // A fill of a fixed length needs no call.
    if (std::is_trivially_copyable_v<T> && count <= N) {
      resize(N, value);
    } else {
      resize(count, value);
    }
    size_ = count;
  }
  template <std::input_iterator Iterator>
  SmallVector(const Iterator& first, const Iterator& last) : SmallVector() {
    append(first, last);
  }
  /// Sizes in braces may be of any integer type, and of no other.
  SmallVector(std::initializer_list<std::conditional_t<std::same_as<T, std::int64_t>, Int, T>> items)
      : SmallVector(items.begin(), items.end()) {}
  /// For a list that has a name. Braces cannot choose a template.
  template <std::same_as<std::initializer_list<T>> List>
  SmallVector(List items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(const std::vector<T>& items)
    requires std::integral<T>
      : SmallVector(items.begin(), items.end()) {}
  SmallVector(const SmallVector& other) : SmallVector() { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { take_from(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    if (!std::is_trivially_copyable_v<T> || !is_inline() || !other.is_inline()) return *this = SmallVector(other);
    copy_from(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    take_from(other);
    return *this;
  }
  operator std::vector<T>() const
    requires std::integral<T>
  {
    return std::vector<T>(begin(), end());
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  /// As libtorch's sizes have it.
  [[nodiscard]] std::vector<T> vec() const { return {begin(), end()}; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  T* data() { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  T& operator[](std::size_t i) { return data_[checked_if_asserting(i)]; }
  T& at(std::size_t i) { return data_[checked(i)]; }
  T& front() { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }

  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] auto rbegin() const { return std::reverse_iterator(end()); }
  [[nodiscard]] auto rend() const { return std::reverse_iterator(begin()); }
  const T& operator[](std::size_t i) const { return data_[checked_if_asserting(i)]; }
  [[nodiscard]] const T& at(std::size_t i) const { return data_[checked(i)]; }
  [[nodiscard]] const T& front() const { return (*this)[0]; }
  [[nodiscard]] const T& back() const { return (*this)[size_ - 1]; }

  void reserve(std::size_t count) {
    if (count > capacity_) grow(count);
  }
  void resize(std::size_t count, const T& value = T()) {
    const T copy = value;  // NOLINT(performance-unnecessary-copy-initialization): it may be an element.
    while (size_ > count) pop_back();
    reserve(count);
    std::uninitialized_fill(end(), data_ + count, copy);
    size_ = count;
  }
  void clear() { erase(begin(), end()); }
  void push_back(T value) { emplace_back(std::move(value)); }
  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (size_ < capacity_) {
      std::construct_at(end(), std::forward<Arguments>(arguments)...);
    } else {
      grow_with(std::make_from_tuple<T>(std::forward_as_tuple(std::forward<Arguments>(arguments)...)));
    }
    return data_[size_++];
  }
  void pop_back() { std::destroy_at(data_ + --size_); }

  template <std::input_iterator Iterator>
  T* insert(const T* place, Iterator first, Iterator last) {
    const std::ptrdiff_t position = place - data_;
    const std::size_t old_size = size_;
    append(first, last);
    std::rotate(data_ + position, data_ + old_size, end());
    return data_ + position;
  }
  T* insert(const T* place, std::initializer_list<T> items) { return insert(place, items.begin(), items.end()); }
  T* insert(const T* place, T value) { return insert(place, &value, &value + 1); }
  T* insert(const T* place, std::size_t count, const T& value) {
    const SmallVector copies(count, value);
    return insert(place, copies.begin(), copies.end());
  }
  T* erase(const T* first, const T* last) {
    T* const gap = data_ + (first - data_);
    if (first == last) return gap;
    for (const T* kept = std::move(gap + (last - first), end(), gap); end() != kept;) pop_back();
    return gap;
  }
  T* erase(const T* place) { return erase(place, place + 1); }
  template <class Predicate>
  friend void erase_if(SmallVector& items, Predicate predicate) {
    items.erase(std::remove_if(items.begin(), items.end(), predicate), items.end());
  }

  // With a predicate, std::equal stays a loop, which is faster than a call for so few elements.
  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const T& x, const T& y) { return x == y; });
  }
  friend auto operator<=>(const SmallVector& a, const SmallVector& b)
    requires std::three_way_comparable<T>
  {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[nodiscard]] bool is_inline() const { return capacity_ == N; }
  T* storage() { return reinterpret_cast<T*>(storage_); }

  [[nodiscard]] std::size_t checked(std::size_t i) const {
    if (i >= size_) throw std::out_of_range("weft::SmallVector: the position is out of range");
    return i;
  }
  [[nodiscard]] std::size_t checked_if_asserting(std::size_t i) const {
#ifdef _GLIBCXX_ASSERTIONS
    return checked(i);
#else
    return i;
#endif
  }

  template <class Iterator>
  void append(Iterator first, const Iterator& last) {
    for (; first != last; ++first) emplace_back(*first);
  }

  [[gnu::noinline]] void grow(std::size_t count) {
    const std::size_t capacity = std::max(count, 2 * capacity_);
    T* const larger = std::allocator<T>().allocate(capacity);
    std::uninitialized_move(begin(), end(), larger);
    release();
    data_ = larger;
    capacity_ = capacity;
  }

  /// The item was made first, since its arguments may be elements.
  void grow_with(T&& item) {
    grow(size_ + 1);
    std::construct_at(end(), std::move(item));
  }

  void release() noexcept {
    std::destroy(begin(), end());
    if (!is_inline()) std::allocator<T>().deallocate(data_, capacity_);
  }

  /// A copy of a fixed length needs no call. It takes the unused bytes too, which GCC would warn users of.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
  void copy_storage(const SmallVector& other) noexcept { std::memcpy(storage_, other.storage_, sizeof storage_); }
#pragma GCC diagnostic pop

  void copy_from(const SmallVector& other) {
    if (!std::is_trivially_copyable_v<T> || !other.is_inline()) return append(other.begin(), other.end());
    copy_storage(other);
    size_ = other.size_;
  }

  /// This one holds nothing.
  void take_from(SmallVector& other) noexcept {
    data_ = other.is_inline() ? storage() : other.data_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    if constexpr (std::is_trivially_copyable_v<T>) {
      copy_storage(other);
    } else if (is_inline()) {
      std::uninitialized_move(other.begin(), other.end(), data_);
      std::destroy(other.begin(), other.end());
    }
    other.data_ = other.storage();
    other.size_ = 0;
    other.capacity_ = N;
  }

  T* data_ = storage();
  std::size_t size_ = 0;
  std::size_t capacity_ = N;
  alignas(T) unsigned char storage_[sizeof(T[N])];
};

}  // namespace weft
