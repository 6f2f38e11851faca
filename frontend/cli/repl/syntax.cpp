#include "repl/syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace weft::cli {
namespace {

using Kind = Expr::Kind;
using Words = std::initializer_list<std::string_view>;

/// Keeps the parser, and every walk of its trees, well within the stack.
constexpr std::size_t kMaxNesting = 200;

constexpr auto kReservedWords = std::to_array<std::string_view>(
    {"and",    "assert", "async", "break", "class",  "continue", "del", "elif",  "else", "except", "finally",
     "global", "if",     "in",    "is",    "lambda", "not",      "or",  "raise", "try",  "while",  "yield"});

/// 0 for what is no binary operator. `**` binds tighter than a sign does, and so is parsed apart.
int precedence_of(const Token& token) {
  static const std::vector<std::vector<std::string_view>> kLevels{
      {"<", ">", "<=", ">=", "==", "!="}, {"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "//", "%", "@"}};
  if (token.kind != Token::Kind::Sign) return 0;
  for (std::size_t level = 0; level < kLevels.size(); ++level) {
    if (std::ranges::count(kLevels[level], token.text) > 0) return static_cast<int>(level) + 1;
  }
  return 0;
}

Expr make(Kind kind, std::size_t position, std::string text, std::vector<Expr> items) {
  Expr result{kind, position, std::move(text), std::move(items)};
  for (const Expr& item : result.items) result.height = std::max(result.height, item.height + 1);
  if (result.height > kMaxNesting) throw SourceError(position, "the expression nests too deeply; split it into lines");
  return result;
}

template <class... Items>
std::vector<Expr> moved(Items... items) {
  std::vector<Expr> all;
  (all.push_back(std::move(items)), ...);
  return all;
}

Expr literal(std::size_t position, frontend::Value value) {
  return {.position = position, .literal = std::move(value)};
}

frontend::Value number_of(const Token& token) {
  std::string digits = token.text;
  std::erase(digits, '_');
  const char* end = digits.data() + digits.size();
  const bool is_hex = digits.starts_with("0x");
  std::int64_t integer = 0;
  if (const auto read = std::from_chars(digits.data() + (is_hex ? 2 : 0), end, integer, is_hex ? 16 : 10);
      read.ptr == end) {
    if (read.ec != std::errc{}) throw SourceError(token.position, "the integer does not fit in 64 bits");
    return integer;
  }
  double real = 0;
  if (const auto read = std::from_chars(digits.data(), end, real); read.ptr == end && read.ec == std::errc{})
    return real;
  throw SourceError(token.position, digits.ends_with('j') ? "there are no complex literals; use view_as_complex"
                                                          : "this is not a number that fits in 64 bits");
}

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  std::vector<Stmt> all() {
    std::vector<Stmt> statements = block();
    if (peek().kind != Token::Kind::End) throw SourceError(peek().position, "the indent matches no line above");
    return statements;
  }

 private:
  /// Counts the depth of recursion.
  class Nested {
   public:
    explicit Nested(Parser& parser) : depth_(parser.depth_) {
      if (++depth_ > kMaxNesting) throw SourceError(parser.peek().position, "this nests too deeply");
    }
    ~Nested() { --depth_; }

   private:
    std::size_t& depth_;
  };

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }
  [[nodiscard]] bool at_line_end() const { return peek().kind >= Token::Kind::EndOfLine; }

  [[nodiscard]] bool sees(Words words, std::size_t ahead = 0) const {
    return peek(ahead).kind != Token::Kind::String && std::ranges::count(words, peek(ahead).text) > 0;
  }

  bool accept(std::string_view word) {
    if (!sees({word})) return false;
    take();
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) expected(fmt::format("'{}'", word));
  }

  [[nodiscard]] bool sees_reserved_word() const {
    return peek().kind == Token::Kind::Name && std::ranges::count(kReservedWords, peek().text) > 0;
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (sees_reserved_word()) {
      const char* advice = sees({"if"}) ? "; use torch.where" : sees({"and", "or", "not"}) ? "; use &, | and ~" : "";
      throw SourceError(peek().position, fmt::format("the prompt's Python has no '{}' here{}", peek().text, advice));
    }
    throw SourceError(peek().position, fmt::format("expected {}", what));
  }

  Expr name() {
    if (peek().kind != Token::Kind::Name || sees_reserved_word()) expected("a name");
    const Token& token = take();
    return {Kind::Name, token.position, token.text};
  }

  /// Lines with the indent of the first.
  std::vector<Stmt> block() {
    const Nested nested(*this);
    std::vector<Stmt> statements;
    const std::size_t indent = peek().indent;
    while (peek().kind != Token::Kind::End && peek().indent >= indent) {
      if (peek().indent > indent) throw SourceError(peek().position, "the indent matches no line above");
      line(statements);
    }
    return statements;
  }

  std::vector<Stmt> body(std::size_t outer_indent) {
    expect(":");
    std::vector<Stmt> statements;
    if (!at_line_end()) {
      simple_statements(statements);
      return statements;
    }
    take();
    if (peek().kind == Token::Kind::End || peek().indent <= outer_indent) expected("an indented block");
    return block();
  }

  void line(std::vector<Stmt>& statements) {
    const Token& first = peek();
    if (accept("for")) {
      Expr target = targets();
      expect("in");
      Expr values = tuple_or_expression();
      statements.push_back(
          {Stmt::Kind::For, first.position, "", moved(std::move(target), std::move(values)), body(first.indent)});
    } else if (accept("def")) {
      statements.push_back({Stmt::Kind::Def, peek().position, name().text, parameters(), body(first.indent)});
    } else if (accept("with")) {
      const Expr context = expression();
      const std::string called = context.kind == Kind::Call ? context.items[0].text : "";
      if (called != "no_grad" && called != "inference_mode") {
        throw SourceError(first.position, "'with' takes only torch.no_grad() and torch.inference_mode()");
      }
      std::ranges::move(body(first.indent), std::back_inserter(statements));
    } else {
      simple_statements(statements);
    }
  }

  std::vector<Expr> parameters() {
    expect("(");
    std::vector<Expr> all = items_until(")", [&] {
      const bool takes_the_rest = accept("*");
      Expr parameter = name();
      if (takes_the_rest) parameter.kind = Kind::Starred;
      if (accept(":")) expression();
      if (!accept("=")) return parameter;
      return make(Kind::Keyword, parameter.position, parameter.text, moved(expression()));
    });
    if (accept("->")) expression();
    return all;
  }

  void simple_statements(std::vector<Stmt>& statements) {
    do {
      if (accept("import") || accept("from")) {
        while (!at_line_end() && !sees({";"})) take();
      } else if (!accept("pass")) {
        statements.push_back(simple_statement());
      }
    } while (accept(";") && !at_line_end());
    if (!at_line_end()) expected("the end of the line");
    take();
  }

  Stmt simple_statement() {
    const std::size_t start = peek().position;
    if (accept("return")) {
      return {Stmt::Kind::Return, start, "", moved(at_line_end() ? literal(start, {}) : tuple_or_expression())};
    }
    if (accept("assert")) {
      std::vector<Expr> call = moved(Expr{Kind::Name, start, "assert"}, expression());
      if (accept(",")) call.push_back(expression());
      return {Stmt::Kind::Expression, start, "", moved(make(Kind::Call, start, "", std::move(call)))};
    }
    std::vector<Expr> parts = moved(tuple_or_expression());
    if (sees({"+=", "-=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=", "<<=", ">>="})) {
      const Token& sign = take();
      parts.push_back(tuple_or_expression());
      return {Stmt::Kind::Update, sign.position, sign.text.substr(0, sign.text.size() - 1), std::move(parts)};
    }
    while (accept("=")) parts.push_back(tuple_or_expression());
    return {parts.size() > 1 ? Stmt::Kind::Assign : Stmt::Kind::Expression, start, "", std::move(parts)};
  }

  /// Items with commas between them, and no brackets of their own. One item without a comma is itself.
  template <class ReadItem>
  Expr bare_tuple(ReadItem read_item) {
    const std::size_t start = peek().position;
    std::vector<Expr> items = moved(read_item());
    if (!sees({","})) return std::move(items[0]);
    while (accept(",") && !at_line_end() && !sees({")", "]", "=", ";", "in"})) items.push_back(read_item());
    return make(Kind::Tuple, start, "", std::move(items));
  }

  template <class ReadItem>
  std::vector<Expr> items_until(std::string_view closer, ReadItem read_item) {
    std::vector<Expr> items;
    while (!accept(closer)) {
      items.push_back(read_item());
      if (!sees({closer}) && !accept(",")) expected(fmt::format("',' or '{}'", closer));
    }
    return items;
  }

  Expr targets() {
    return bare_tuple([&] { return postfix(); });
  }

  Expr tuple_or_expression() {
    return bare_tuple([&] { return item(); });
  }

  Expr item() {
    const std::size_t start = peek().position;
    return accept("*") ? make(Kind::Starred, start, "", moved(expression())) : expression();
  }

  Expr expression(int weakest = 1) {
    Expr left = signed_operand();
    for (int level = precedence_of(peek()); level >= weakest; level = precedence_of(peek())) {
      const Token& sign = take();
      left = make(Kind::Binary, sign.position, sign.text, moved(std::move(left), expression(level + 1)));
      if (level == 1 && precedence_of(peek()) == 1) {
        throw SourceError(peek().position, "comparisons do not chain; write (a < b) & (b < c)");
      }
    }
    return left;
  }

  Expr signed_operand() {
    const Nested nested(*this);
    if (sees({"-", "+", "~"})) {
      const Token& sign = take();
      return make(Kind::Unary, sign.position, sign.text, moved(signed_operand()));
    }
    Expr base = postfix();
    if (!sees({"**"})) return base;
    const std::size_t position = take().position;
    return make(Kind::Binary, position, "**", moved(std::move(base), signed_operand()));
  }

  Expr postfix() {
    Expr subject = atom();
    while (sees({".", "[", "("})) {
      const Token& sign = take();
      std::vector<Expr> items = moved(std::move(subject));
      if (sign.text == ".") {
        const Expr member = name();
        subject = make(Kind::Attribute, member.position, member.text, std::move(items));
      } else if (sign.text == "[") {
        items.push_back(bare_tuple([&] { return slice_or_expression(); }));
        expect("]");
        subject = make(Kind::Subscript, sign.position, "", std::move(items));
      } else {
        const std::size_t callee = items[0].position;
        std::ranges::move(items_until(")", [&] { return argument(); }), std::back_inserter(items));
        subject = make(Kind::Call, callee, "", std::move(items));
      }
    }
    return subject;
  }

  Expr argument() {
    if (!sees({"="}, 1)) return item();
    const Expr key = name();
    take();
    return make(Kind::Keyword, key.position, key.text, moved(expression()));
  }

  Expr slice_or_expression() {
    const std::size_t start = peek().position;
    const auto bound = [&] { return sees({":", ",", "]"}) ? literal(start, {}) : expression(); };
    Expr first = sees({":"}) ? literal(start, {}) : expression();
    if (!accept(":")) return first;
    Expr stop = bound();
    return make(Kind::Slice, start, "",
                moved(std::move(first), std::move(stop), accept(":") ? bound() : literal(start, {})));
  }

  Expr atom() {
    const Token& token = peek();
    if (token.kind == Token::Kind::Number) return literal(token.position, number_of(take()));
    if (token.kind == Token::Kind::String) return literal(token.position, take().text);
    if (accept("None")) return literal(token.position, {});
    if (accept("True") || accept("False")) return literal(token.position, token.text == "True");
    if (accept("...")) return {Kind::Ellipsis, token.position};
    if (accept("[")) return list(token.position);
    if (token.kind == Token::Kind::Name) return name();
    if (!accept("(")) expected("a value");
    if (accept(")")) return {Kind::Tuple, token.position};
    Expr inner = tuple_or_expression();
    if (sees({"for"})) return comprehension(std::move(inner), ")");
    expect(")");
    return inner;
  }

  Expr comprehension(Expr element, std::string_view closer) {
    const std::size_t position = element.position;
    std::vector<Expr> items = moved(std::move(element));
    while (accept("for")) {
      if (items.size() > kMaxNesting) throw SourceError(peek().position, "this nests too deeply");
      items.push_back(targets());
      expect("in");
      items.push_back(expression());
    }
    expect(closer);
    return make(Kind::Comprehension, position, "", std::move(items));
  }

  Expr list(std::size_t position) {
    if (accept("]")) return {Kind::List, position};
    std::vector<Expr> items = moved(item());
    if (sees({"for"})) return comprehension(std::move(items[0]), "]");
    if (!sees({"]"}) && !accept(",")) expected("',' or ']'");
    std::ranges::move(items_until("]", [&] { return item(); }), std::back_inserter(items));
    return make(Kind::List, position, "", std::move(items));
  }

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

void add_target_names(const Expr& target, std::set<std::string>& names) {
  if (target.kind == Kind::Name) names.insert(target.text);
  if (!target.is_sequence()) return;
  for (const Expr& item : target.items) add_target_names(item, names);
}

void add_assigned_names(const std::vector<Stmt>& block, std::set<std::string>& names) {
  for (const Stmt& statement : block) {
    if (statement.kind == Stmt::Kind::Def) continue;
    for (std::size_t i = 0; i + 1 < statement.parts.size(); ++i) add_target_names(statement.parts[i], names);
    add_assigned_names(statement.body, names);
  }
}

bool is_call_of(const Expr& expr, std::string_view function) {
  return expr.kind == Kind::Call && expr.items[0].kind == Kind::Name && expr.items[0].text == function;
}

std::vector<Stmt> parse(std::string_view source, std::size_t begin) { return Parser(tokenize(source, begin)).all(); }

}  // namespace weft::cli
