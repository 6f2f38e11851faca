#include <weft/weft.h>

#include <random>
#include <string>

#include "support/catch.h"

TEST_CASE("A shape goes wherever a std::vector of sizes does") {
  const std::vector<std::int64_t> sizes{2, 1, 3, 1, 1, 2, 2};
  const weft::Tensor x = weft::zeros(sizes);
  const std::vector<std::int64_t> back = x.shape();
  CHECK(back == sizes);
  CHECK(x.shape() == sizes);
  CHECK(x.sum(std::vector<std::int64_t>{0, 2}).shape() == std::vector<std::int64_t>{1, 1, 1, 2, 2});
  CHECK_THROWS_AS(x.shape().at(7), std::out_of_range);
}

namespace {

template <class Item, class Make>
void compare_with_std_vector(Make make) {
  std::mt19937 random(1);
  weft::SmallVector<Item, 3> ours;
  std::vector<Item> theirs;
  for (int step = 0; step < 5000; ++step) {
    const Item item = make(step);
    const auto at = static_cast<std::ptrdiff_t>(random() % (theirs.size() + 1));
    const std::size_t count = random() % 5;
    const auto change = [&, choice = random() % 7](auto& items) {
      using Items = std::remove_reference_t<decltype(items)>;
      if (choice == 0) items.emplace_back(items.empty() ? item : items.front());
      if (choice == 1) items.insert(items.begin() + at, count, item);
      if (choice == 2) items.erase(items.begin(), items.begin() + at);
      if (choice == 3) items.resize(count, item);
      if (choice == 4) items = Items(count, item);
      if (choice == 5) items = Items(std::move(items));
      if (const Items reversed(items.rbegin(), items.rend()); choice == 6) items = reversed;
    };
    change(ours);
    change(theirs);
    REQUIRE(std::ranges::equal(weft::SmallVector<Item, 3>(ours), theirs));
  }
}

}  // namespace

TEST_CASE("A small vector acts as std::vector does, on both sides of its inline size") {
  compare_with_std_vector<int>([](int step) { return step; });
  compare_with_std_vector<std::string>([](int step) { return std::to_string(step) + " is too long to be inline"; });
}
