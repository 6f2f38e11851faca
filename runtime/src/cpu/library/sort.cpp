// A stable sort of each row, on unsigned keys that order as the elements do.
#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>

#include "cpu/task.h"
#include "cpu/threads.h"

namespace weft::runtime::cpu {
namespace {

/// Maps an element's bits to its key.
template <class Bits>
class KeyMaker {
 public:
  KeyMaker(DType dtype, bool descending)
      : infinity_(is_floating(dtype) ? static_cast<Bits>(engine::identity_of(engine::Combiner::Min, dtype)) : 0),
        flips_(static_cast<Bits>((dtype > DType::UInt8 ? kSign : 0) ^ (descending ? kOnes : 0))) {}

  Bits operator()(Bits bits) const {
    if (infinity_ != 0) {
      // From sign and magnitude to two's complement, which has one zero. All NaNs become the largest number.
      const auto magnitude = static_cast<Bits>(bits & ~kSign);
      const auto negative = static_cast<Bits>(-(bits >> (kWidth - 1)));
      bits = static_cast<Bits>(magnitude > infinity_ ? kSign - 1 : (magnitude ^ negative) - negative);
    }
    return static_cast<Bits>(bits ^ flips_);
  }

 private:
  static constexpr int kWidth = std::numeric_limits<Bits>::digits;
  static constexpr Bits kOnes = std::numeric_limits<Bits>::max();
  static constexpr Bits kSign = Bits{1} << (kWidth - 1);
  Bits infinity_;
  Bits flips_;
};

template <class Word>
struct Item {
  Word key;
  Word position;
  bool operator<(const Item& other) const { return key != other.key ? key < other.key : position < other.position; }
};

constexpr std::int64_t kMaxRowToCount = 64;
constexpr std::int64_t kRowsCountedTogether = 16;
/// A heap beats a sort where at most one item in this many is wanted.
constexpr std::int64_t kMinShareToSelect = 32;
/// A pass that drops the items that are not wanted, as a median's upper half, pays for its table from here on.
constexpr std::int64_t kMinRowToDrop = 512;
/// Wide digits save passes, but their tables only pay for long rows.
constexpr std::size_t kMinRowForWideDigits = 2048;

/// A position of a few short rows. Signed words are those that every target compares.
template <class Word>
using Across = std::array<std::make_signed_t<Word>, kRowsCountedTogether>;

/// Counting each item's predecessors has no branch to mispredict, and each row takes a lane.
template <class Word>
void count_places(std::span<const Across<Word>> keys, std::span<Across<Word>> places) {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Across<Word> own = keys[i];
    Across<Word> place;
    place.fill(static_cast<std::make_signed_t<Word>>(i));
    for (const Across<Word>& earlier : keys.first(i)) {
      for (std::size_t row = 0; row < own.size(); ++row) place[row] -= earlier[row] > own[row] ? 1 : 0;
    }
    for (const Across<Word>& later : keys.subspan(i + 1)) {
      for (std::size_t row = 0; row < own.size(); ++row) place[row] += own[row] > later[row] ? 1 : 0;
    }
    places[i] = place;
  }
}

template <class Word>
Word differing_bits(std::span<Item<Word>> items) {
  Word differences = 0;
  for (const Item<Word>& item : items) differences |= item.key ^ items[0].key;
  return differences;
}

/// Lowest digit first. The result is in either span.
template <int kDigitBits, class Word>
std::span<Item<Word>> sort_by_digits(std::span<Item<Word>> items, std::span<Item<Word>> spare) {
  constexpr Word kDigitMask = (1 << kDigitBits) - 1;
  const Word differences = differing_bits(items);
  for (int shift = 0; shift < std::numeric_limits<Word>::digits; shift += kDigitBits) {
    if ((differences >> shift & kDigitMask) == 0) continue;
    std::array<Word, kDigitMask + 1> next{};
    for (const Item<Word>& item : items) ++next[item.key >> shift & kDigitMask];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), Word{0});
    for (const Item<Word>& item : items) spare[next[item.key >> shift & kDigitMask]++] = item;
    std::swap(items, spare);
  }
  return items;
}

template <class Word>
std::span<Item<Word>> sort(std::span<Item<Word>> items, std::span<Item<Word>> spare) {
  return items.size() < kMinRowForWideDigits ? sort_by_digits<8>(items, spare) : sort_by_digits<11>(items, spare);
}

/// Keeps the first `count` items in order, and those that share the last one's leading digit, where they are.
template <class Word>
std::span<Item<Word>> drop_late_items(std::span<Item<Word>> items, Word count) {
  constexpr int kDigitBits = 11;
  constexpr Word kDigitMask = (1 << kDigitBits) - 1;
  const int shift = std::max(static_cast<int>(std::bit_width(differing_bits(items))) - kDigitBits, 0);
  std::array<Word, kDigitMask + 1> counts{};
  for (const Item<Word>& item : items) ++counts[item.key >> shift & kDigitMask];
  Word last = 0;
  for (Word seen = counts[0]; seen < count; seen += counts[last]) ++last;
  std::size_t kept = 0;
  for (const Item<Word> item : items) {
    items[kept] = item;
    kept += (item.key >> shift & kDigitMask) <= last ? 1 : 0;
  }
  return items.first(kept);
}

/// Fills `best` with the first of `length` items in order. Once it holds good ones, most blocks have none to add,
/// which a vector loop finds out.
template <class Word>
void select_first(std::span<Item<Word>> best, std::int64_t length, const auto& key_at) {
  constexpr std::int64_t kBlock = 32;
  const auto item_at = [&](std::int64_t i) { return Item<Word>{key_at(i), static_cast<Word>(i)}; };
  for (std::int64_t i = 0; i < std::ssize(best); ++i) best[static_cast<std::size_t>(i)] = item_at(i);
  std::make_heap(best.begin(), best.end());
  for (std::int64_t begin = std::ssize(best); begin < length; begin += kBlock) {
    const std::int64_t end = std::min(begin + kBlock, length);
    Word better = 0;
    for (std::int64_t i = begin; i < end; ++i) better |= key_at(i) < best.front().key ? 1 : 0;
    for (std::int64_t i = begin; better != 0 && i < end; ++i) {
      if (key_at(i) >= best.front().key) continue;
      std::pop_heap(best.begin(), best.end());
      best.back() = item_at(i);
      std::push_heap(best.begin(), best.end());
    }
  }
  std::sort_heap(best.begin(), best.end());
}

/// A Word holds a key, and any position in a row.
template <class Word>
class SortTask final : public Task {
 public:
  SortTask(const engine::Sort& sort, engine::LibraryCall call)
      : sort_(sort),
        call_(std::move(call)),
        length_(call_.inputs[0].shape.back()),
        rows_(element_count(call_.inputs[0].shape) / length_),
        workers_(workers_for(rows_, 12 * static_cast<double>(rows_ * length_))),
        worker_bytes_(round_up(checked_mul(length_, 2 * sizeof(Item<Word>)), engine::kBufferAlignment)) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return checked_mul(worker_bytes_, workers_); }

  void run(const Memory& memory) const override {
    const bool counts = length_ <= kMaxRowToCount && !takes_few();
    const std::int64_t grain = counts ? kRowsCountedTogether : 1;
    parallel_for(ceil_div(rows_, grain), workers_, [&](int worker, std::int64_t begin, std::int64_t end) {
      auto* scratch = reinterpret_cast<Item<Word>*>(memory.scratch + worker * worker_bytes_);
      with_bits_of(call_.inputs[0].dtype, [&]<class Bits>(Bits) {
        if (counts) return count_rows<Bits>(memory, {begin * grain, std::min(end * grain, rows_)});
        for (std::int64_t row = begin; row < end; ++row) {
          const Row<Bits> elements = row_at<Bits>(memory, row);
          write(memory, row, elements,
                [sorted = sorted_row(elements, scratch)](std::size_t k) { return sorted[k].position; });
        }
      });
    });
  }

 private:
  template <class Bits>
  struct Row {
    const Bits* first;
    std::int64_t stride;
    Bits operator[](std::int64_t position) const { return first[position * stride]; }
  };

  [[nodiscard]] bool takes_few() const { return sort_.count * kMinShareToSelect <= length_; }

  template <class Bits>
  [[nodiscard]] Row<Bits> row_at(const Memory& memory, std::int64_t row) const {
    const engine::CallOperand& input = call_.inputs[0];
    return {reinterpret_cast<const Bits*>(memory.at(input.location)) + offset_of(input, input.shape.size() - 1, row),
            input.strides.back()};
  }

  template <class Bits>
  void write(const Memory& memory, std::int64_t row, Row<Bits> elements, auto position_of) const {
    const auto count = static_cast<std::size_t>(sort_.count);
    const auto fill = [&]<class Element>(std::size_t result, auto element_at, Element) {
      if (!call_.outputs[result]) return;
      Element* first = reinterpret_cast<Element*>(memory.at(call_.outputs[result]->location)) + row * sort_.count;
      for (std::size_t k = 0; k < count; ++k) first[k] = element_at(static_cast<std::int64_t>(position_of(k)));
    };
    fill(engine::Sort::kPositions, std::identity(), std::int64_t{});
    fill(engine::Sort::kValues, [&](std::int64_t position) { return elements[position]; }, Bits{});
  }

  template <class Bits>
  void count_rows(const Memory& memory, engine::Interval rows) const {
    const auto length = static_cast<std::size_t>(length_);
    const KeyMaker<Bits> key_of(call_.inputs[0].dtype, sort_.descending);
    constexpr Word kSign = Word{1} << (std::numeric_limits<Word>::digits - 1);
    std::array<Across<Word>, kMaxRowToCount> keys;
    std::array<Across<Word>, kMaxRowToCount> places;
    for (std::int64_t first = rows.begin; first < rows.end; first += kRowsCountedTogether) {
      std::array<Row<Bits>, kRowsCountedTogether> elements;
      for (std::size_t lane = 0; lane < elements.size(); ++lane) {
        elements[lane] = row_at<Bits>(memory, std::min(first + std::int64_t(lane), rows.end - 1));
        for (std::size_t i = 0; i < length; ++i)
          keys[i][lane] = static_cast<std::make_signed_t<Word>>(elements[lane][std::int64_t(i)]);
      }
      for (Across<Word>& across : std::span(keys).first(length)) {
        for (auto& key : across) key = static_cast<std::make_signed_t<Word>>(key_of(static_cast<Bits>(key)) ^ kSign);
      }
      count_places<Word>(std::span(keys).first(length), places);
      for (std::int64_t row = first; row < std::min(first + kRowsCountedTogether, rows.end); ++row) {
        const auto lane = static_cast<std::size_t>(row - first);
        std::array<std::uint8_t, kMaxRowToCount> order;
        for (std::size_t i = 0; i < length; ++i)
          order[static_cast<std::size_t>(places[i][lane])] = static_cast<std::uint8_t>(i);
        write(memory, row, elements[lane], [&](std::size_t k) { return order[k]; });
      }
    }
  }

  /// At least as many of its first items as the output takes.
  template <class Bits>
  std::span<Item<Word>> sorted_row(Row<Bits> elements, Item<Word>* scratch) const {
    const auto key_at = [key_of = KeyMaker<Bits>(call_.inputs[0].dtype, sort_.descending), elements](std::int64_t i) {
      return static_cast<Word>(key_of(elements[i]));
    };
    const std::span items(scratch, scratch + (takes_few() ? sort_.count : length_));
    if (takes_few()) {
      select_first(items, length_, key_at);
      return items;
    }
    for (std::int64_t i = 0; i < length_; ++i) scratch[i] = {key_at(i), static_cast<Word>(i)};
    const bool drops = length_ >= kMinRowToDrop && 3 * sort_.count <= 2 * length_;
    const std::span kept = drops ? drop_late_items(items, static_cast<Word>(sort_.count)) : items;
    return sort(kept, {scratch + length_, kept.size()});
  }

  const engine::Sort sort_;
  const engine::LibraryCall call_;
  const std::int64_t length_;
  const std::int64_t rows_;
  const int workers_;
  const std::int64_t worker_bytes_;
};

}  // namespace

std::unique_ptr<Task> make_task(const engine::Sort& sort, engine::LibraryCall call) {
  const engine::CallOperand& input = call.inputs[0];
  if (size_of(input.dtype) <= 4 && input.shape.back() <= std::numeric_limits<std::uint32_t>::max()) {
    return std::make_unique<SortTask<std::uint32_t>>(sort, std::move(call));
  }
  return std::make_unique<SortTask<std::uint64_t>>(sort, std::move(call));
}

}  // namespace weft::runtime::cpu
