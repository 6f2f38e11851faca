#include "repl/terminal.h"

#include <histedit.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <clocale>
#include <csignal>
#include <filesystem>
#include <iostream>

namespace weft::cli {
namespace {

std::atomic<bool> interrupted;

class PipeReader final : public LineReader {
 public:
  std::optional<std::string> read(const std::string&) override {
    std::string line;
    if (!std::getline(std::cin, line)) return std::nullopt;
    if (line.ends_with('\r')) line.pop_back();
    if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF"; line.starts_with(kByteOrderMark)) {
      line.erase(0, kByteOrderMark.size());
    }
    return line;
  }

  std::optional<std::string> offer(const std::string& prompt, const std::string& line) override {
    std::cout << prompt << line << '\n';
    return line;
  }

  [[nodiscard]] bool waits_for_person() const override { return false; }
  [[nodiscard]] bool is_terminal() const override { return false; }
};

/// Empty where there is no home to keep it in.
std::filesystem::path history_file() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (state != nullptr && *state != '\0') return std::filesystem::path(state) / "weft/history";
  return home != nullptr ? std::filesystem::path(home) / ".local/state/weft/history" : "";
}

class Terminal final : public LineReader {
 public:
  explicit Terminal(Completer completer) : completer_(std::move(completer)) {
    std::error_code ignored;
    std::filesystem::create_directories(history_file_.parent_path(), ignored);
    remember(H_SETSIZE, 2000);
    remember(H_SETUNIQUE, 1);
    remember(H_LOAD, history_file_.c_str());

    EditLine* editor = editor_.get();
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_HIST, ::history, history_.get());
    el_set(editor, EL_PROMPT, +[](EditLine* from) { return of(from).prompt_.data(); });
    // The narrow form of EL_ADDFN leaks its names.
    el_wset(
        editor, EL_ADDFN, L"complete", L"Complete a name", +[](EditLine* from, wint_t) { return of(from).complete(); });
    el_set(editor, EL_BIND, "^I", "complete", nullptr);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
    el_wset(
        editor, EL_ADDFN, L"cancel", L"Cancel the line", +[](EditLine*, wint_t) -> unsigned char {
          interrupted = true;
          return CC_EOF;
        });
    el_set(editor, EL_BIND, "^C", "cancel", nullptr);
    el_source(editor, nullptr);

    std::signal(SIGINT, [](int) { interrupted = true; });
  }

  std::optional<std::string> read(const std::string& prompt) override {
    std::cout.flush();
    prompt_ = prompt;
    interrupted = false;
    take_over_keys();
    int count = 0;
    const char* text = el_gets(editor_.get(), &count);
    throw_if_interrupted();
    if (text == nullptr) return std::nullopt;
    std::string line = text;
    if (line.ends_with('\n')) line.pop_back();
    if (line.find_first_not_of(" \t") != std::string::npos) {
      remember(H_ENTER, line.c_str());
      remember(H_SAVE, history_file_.c_str());
    }
    return line;
  }

  std::optional<std::string> offer(const std::string& prompt, const std::string& line) override {
    if (!line.empty()) el_push(editor_.get(), line.c_str());
    return read(prompt);
  }

  [[nodiscard]] bool waits_for_person() const override {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    constexpr int kPastePauseMs = 20;
    return poll(&input, 1, kPastePauseMs) <= 0;
  }

  [[nodiscard]] bool is_terminal() const override { return true; }

 private:
  static Terminal& of(EditLine* editor) {
    void* terminal = nullptr;
    el_get(editor, EL_CLIENTDATA, &terminal);
    return *static_cast<Terminal*>(terminal);
  }

  /// Before the prompt shows, not just after. Until the line ends, Ctrl-C is a key, because a signal could slip in
  /// just before the wait for the next key and go unnoticed.
  void take_over_keys() {
    el_set(editor_.get(), EL_PREP_TERM, 1);
    termios modes{};
    int edits = 0;
    if (el_get(editor_.get(), EL_EDITMODE, &edits) != 0 || edits == 0 || tcgetattr(STDIN_FILENO, &modes) != 0) return;
    modes.c_cc[VINTR] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }

  template <class Argument>
  void remember(int operation, Argument argument) {
    HistEvent event;
    ::history(history_.get(), &event, operation, argument);
  }

  unsigned char complete() {
    const LineInfo* info = el_line(editor_.get());
    const std::string line(info->buffer, info->cursor);
    if (line.find_first_not_of(' ') == std::string::npos) {
      el_insertstr(editor_.get(), "    ");
      return CC_REFRESH;
    }
    const Completion completion = completer_(line);
    if (completion.words.empty()) return CC_ERROR;
    std::string common = completion.words[0];
    for (const std::string& word : completion.words)
      common.erase(std::ranges::mismatch(common, word).in1, common.end());
    if (common.size() > completion.typed) {
      el_insertstr(editor_.get(), common.c_str() + completion.typed);
      return CC_REFRESH;
    }
    if (completion.words.size() > 1) std::cout << '\n' << wrapped(completion.words, 0) << '\n' << std::flush;
    return CC_REDISPLAY;
  }

  Completer completer_;
  std::string prompt_;
  std::filesystem::path history_file_ = history_file();
  std::unique_ptr<::History, void (*)(::History*)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{el_init("weft", stdin, stdout, stderr), el_end};
};

}  // namespace

void throw_if_interrupted() {
  if (interrupted.exchange(false)) throw Interrupted();
}

std::string wrapped(const std::vector<std::string>& words, std::size_t indent) {
  constexpr std::size_t kWidth = 79;
  std::string text;
  std::size_t column = indent;
  for (const std::string& word : words) {
    const bool fits = column + 1 + word.size() <= kWidth;
    if (!text.empty()) text += fits ? " " : "\n" + std::string(indent, ' ');
    column = (fits ? column + 1 : indent) + word.size();
    text += word;
  }
  return text;
}

std::unique_ptr<LineReader> open_line_reader(Completer completer) {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) return std::make_unique<PipeReader>();
  std::setlocale(LC_CTYPE, "");
  return std::make_unique<Terminal>(std::move(completer));
}

}  // namespace weft::cli
