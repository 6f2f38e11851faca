// From Python to the statements of a program.
#pragma once

#include <frontend/interpreter.h>

#include <map>
#include <set>

#include "repl/emitter.h"
#include "repl/syntax.h"
#include "repl/torch_names.h"

namespace weft::cli {

/// Each is a Stmt::Kind::Def. A call copies its body.
using Functions = std::map<std::string, Stmt>;

class Compiler {
 public:
  /// The variables tell what names mean at the start, and definitions are added to `functions`.
  Compiler(const frontend::Interpreter::Variables& variables, Functions& functions);

  /// Beside a program's ops, the result has "print" and "manual_seed", and "show" for an expression that stands
  /// alone. Throws SourceError.
  std::vector<frontend::Statement> run(const std::vector<Stmt>& source);

 private:
  using Kind = Expr::Kind;
  /// The program's names for the locals of a function or a comprehension.
  using Scope = std::map<std::string, std::string>;

  /// What a loop runs over.
  struct Sequence {
    Term length;
    std::function<Term(const Term& position)> at;
  };
  struct Closure {
    const Stmt* function = nullptr;
    Scope scope;
  };
  /// A call's arguments from some position on become one list.
  struct Gathering {
    std::optional<std::size_t> from = {};
    /// Sizes may also come as that list.
    bool may_be_one_list = false;
  };

  // In compile_statements.cpp.
  void show(Term term, std::size_t position);
  void compile(const Stmt& statement);
  /// A number that a loop assigns to may be something else in the next round.
  void forget_types(const std::vector<Stmt>& body);
  [[nodiscard]] const std::string& program_name(const std::string& name) const;
  void add_locals(const std::set<std::string>& names);
  void bind(const std::string& name, Term term, std::size_t position);
  [[nodiscard]] const std::string& target_name(const Expr& target) const;
  void assign(const Expr& target, Term term);
  void update(const Stmt& statement);
  void loop(const Expr& target, const Expr& values, const std::function<void()>& compile_body);
  void loop_over(const Expr& target, const Sequence& items, const std::function<void()>& compile_body);
  Sequence sequence(const Expr& expr);

  // In compile_expressions.cpp.
  Term value(const Expr& expr);
  Term variable(const Expr& name) const;
  Term list(std::span<const Expr> items);
  Term comprehension(const Expr& expr);
  void append(const std::string& name, Term item, std::size_t position);
  /// The module that `torch`, `math` or `torch.nn.functional` names, or nothing.
  [[nodiscard]] std::optional<std::string> module_of(const Expr& expr) const;
  Term attribute(const Expr& expr);
  Term subscript(const Expr& expr);
  Term index(const Expr& expr);
  std::string index_text(const Expr& expr);

  // In compile_calls.cpp.
  Terms positional_values(const Expr& call);
  /// Adds the arguments to those that the call has.
  void add_arguments(const Expr& expr, Gathering gathering, Call& call);
  [[nodiscard]] std::optional<Closure> function_called(const Expr& callee) const;
  Term call(const Expr& expr);
  /// One value for each of the function's parameters.
  Terms match_arguments(const Stmt& function, Call call);
  Term inline_function(const Closure& closure, Call call);

  Emitter emitter_;
  Functions& functions_;
  /// Of every name that is bound so far, by the program's name for it.
  std::map<std::string, Type> types_;
  Scope scope_;
  std::set<std::string> parameters_;
  std::map<std::string, Closure> inner_functions_;
  std::size_t call_depth_ = 0;
};

}  // namespace weft::cli
