// The part of Python that tensor code uses, as a tree.
#pragma once

#include <frontend/op_table.h>

#include <set>

#include "repl/tokens.h"

namespace weft::cli {

struct Expr {
  enum class Kind : std::uint8_t {
    Literal,
    Name,           // text
    Ellipsis,       //
    List,           // [items...]
    Tuple,          // (items...)
    Slice,          // items[0]:items[1]:items[2]
    Starred,        // *items[0]
    Keyword,        // text=items[0]
    Unary,          // text items[0]
    Binary,         // items[0] text items[1]
    Attribute,      // items[0].text
    Subscript,      // items[0][items[1]]
    Call,           // items[0](items[1], ...)
    Comprehension,  // [items[0] for items[1] in items[2] for items[3] in items[4] ...]
  };
  Kind kind = Kind::Literal;
  std::size_t position = 0;
  std::string text = {};
  std::vector<Expr> items = {};
  frontend::Value literal = {};
  std::size_t height = 1;

  [[nodiscard]] bool is_sequence() const { return kind == Kind::List || kind == Kind::Tuple; }
};

struct Stmt {
  enum class Kind : std::uint8_t {
    Expression,  // parts[0]
    Assign,      // parts[0] = ... = parts.back()
    Update,      // parts[0] text= parts[1]
    For,         // for parts[0] in parts[1]: body
    Def,         // def text(parts...): body, where each part is a Name, a Keyword with its default, or Starred
    Return,      // return parts[0]
  };
  Kind kind = Kind::Expression;
  std::size_t position = 0;
  std::string text = {};
  std::vector<Expr> parts = {};
  std::vector<Stmt> body = {};
};

/// The names that an assignment to the target, or the statements of the block, bind.
void add_target_names(const Expr& target, std::set<std::string>& names);
void add_assigned_names(const std::vector<Stmt>& block, std::set<std::string>& names);
bool is_call_of(const Expr& expr, std::string_view function);

/// Throws SourceError. The first line sets the indent. Imports, `pass` and `with torch.no_grad():` leave no trace.
std::vector<Stmt> parse(std::string_view source, std::size_t begin);

}  // namespace weft::cli
