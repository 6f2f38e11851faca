// What must not compile. Each check has a twin that must, so that it cannot pass for another reason.
#include <weft/weft.h>

#include <string>

namespace {

using weft::Ref;
using weft::Tensor;

template <class Target, class Source = Tensor>
concept Assignable = requires(Target&& target, Source source) { std::forward<Target>(target) = source; };
template <class Target>
concept Addable = requires(Target&& target) { std::forward<Target>(target) += 1; };

static_assert(Assignable<Ref> && Assignable<Ref, Ref> && Assignable<Ref, int> && Assignable<Ref, double>);
static_assert(!Assignable<Ref&> && !Assignable<Ref&, Ref> && !Assignable<Ref&, int> && !Assignable<const Ref&>);
static_assert(Assignable<Tensor&> && Assignable<Tensor&, Ref>);
static_assert(!Assignable<Tensor> && !Assignable<Tensor, Ref> && !Assignable<Tensor&, int>);
static_assert(Addable<Ref> && Addable<Ref&> && Addable<Tensor&> && Addable<const Tensor&> && !Addable<Tensor>);
static_assert(Assignable<decltype(Tensor().chunk(2)[0])> && !Assignable<decltype(*Tensor().chunk(2).begin())>);
static_assert(!Assignable<decltype(Tensor().flip(0))> && !Assignable<decltype((Tensor().max(0).values))>);

template <std::size_t N>
struct Text {
  constexpr Text(const char (&literal)[N]) { std::char_traits<char>::copy(letters, literal, N); }
  char letters[N] = {};
};

template <Text Index, std::size_t Arguments = 0>
concept WellFormed =
    requires { typename std::integral_constant<std::size_t, weft::IndexText<Arguments>(Index.letters).text.size()>; };

static_assert(WellFormed<":, 1::2"> && WellFormed<"..., None, -1, [0, 2], True,"> && WellFormed<""> &&
              WellFormed<"()">);
static_assert(WellFormed<"{} + 1:(2 * {}) // 3", 2> && !WellFormed<"{}"> && !WellFormed<"0", 1>);
static_assert(!WellFormed<"1:2:3:4"> && !WellFormed<"0,,1"> && !WellFormed<"[0"> && !WellFormed<"1.5"> &&
              !WellFormed<"..">);
static_assert(!WellFormed<"i"> && !WellFormed<"%i"> && !WellFormed<"9223372036854775808"> &&
              WellFormed<"-9223372036854775808">);

}  // namespace
