#include "Completion.h"

#include "llvm/ADT/StringExtras.h"

namespace lathe {

// Each hands over the line up to the cursor, since a shell counts characters and not bytes, and
// asks the program that was typed, which need not be on the PATH.
constexpr StringRef kBash = R"sh(_lathe() {
  mapfile -t COMPREPLY < <(COMP_LINE=${COMP_LINE:0:COMP_POINT} "${1/#\~/$HOME}" complete 2>/dev/null)
}
complete -o default -F _lathe lathe
)sh";

constexpr StringRef kZsh = R"sh((( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
_lathe() {
  local line="${words[1,CURRENT-1]} $PREFIX"
  local -a found=(${(f)"$(COMP_LINE=$line "${words[1]/#\~/$HOME}" complete 2>/dev/null)"})
  compset -P '--*='
  compadd -a found || _files
}
compdef _lathe lathe
)sh";

std::string completionScript(StringRef shell) { return (shell == "zsh" ? kZsh : kBash).str(); }

/// The values that an option's help lists, as in "{a,b}".
static std::vector<std::string> choicesOf(const CLI::Option &option) {
  std::string type = option.get_type_name();
  StringRef listed = StringRef(type).split('{').second.split('}').first;
  auto choices = llvm::split(listed, ',');
  return {choices.begin(), choices.end()};
}

static std::vector<std::string> candidates(const CLI::App &app, ArrayRef<StringRef> before,
                                           StringRef word) {
  std::vector<std::string> all;
  for (const CLI::App *command : app.get_subcommands({})) {
    if (before.size() == 1)
      all.push_back(command->get_name());
    if (before.size() == 1 || command->get_name() != before[1])
      continue;
    for (const CLI::Option *option : command->get_options()) {
      if (option->get_name() == before.back() || (option->get_positional() && before.size() == 2))
        llvm::append_range(all, choicesOf(*option));
      if (word.starts_with("-") && option->nonpositional())
        all.push_back(option->get_name());
    }
  }
  return all;
}

std::string completions(const CLI::App &app, StringRef line) {
  auto [start, word] = line.rsplit(' ');
  SmallVector<StringRef> before;
  llvm::SplitString(start, before);
  if (word.starts_with("--") && word.contains('=')) {
    before.push_back(word.split('=').first);
    word = word.split('=').second;
  }
  std::string text;
  if (!before.empty())
    for (const std::string &candidate : candidates(app, before, word))
      if (!candidate.empty() && StringRef(candidate).starts_with(word))
        text += candidate + '\n';
  return text;
}

} // namespace lathe
