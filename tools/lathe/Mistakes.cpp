#include "Mistakes.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace lathe {

[[noreturn]] static void suggest(StringRef kind, StringRef word, ArrayRef<std::string> known) {
  auto started = llvm::filter_to_vector(
      known, [&](StringRef name) { return name.starts_with_insensitive(word); });
  if (started.size() == 1)
    throw UsageError(
        format("there is no {0} {1}; did you mean {2}?", kind, quoted(word), quoted(started[0])));
  try {
    refuseUnknownName(kind, word, known);
  } catch (const Refusal &refusal) {
    throw UsageError(refusal.what());
  }
}

void requireCommand(const CLI::App &app, StringRef word) {
  std::vector<std::string> names;
  for (const CLI::App *command : app.get_subcommands({}))
    names.push_back(command->get_name());
  if (word.starts_with("-") || llvm::is_contained(names, word))
    return;
  names.insert(names.end(), {"--help", "--version"});
  suggest("command", word, names);
}

void explain(const CLI::App &app, const CLI::ParseError &error) {
  for (const CLI::App *command : app.get_subcommands()) {
    std::vector<std::string> flags;
    for (const CLI::Option *option : command->get_options())
      if (option->nonpositional())
        flags.push_back(option->get_name());
    for (StringRef word : command->remaining())
      if (word.starts_with("--") && word != "--")
        suggest("flag", word.split('=').first, flags);
  }
  bool lacksOutput = StringRef(error.what()).starts_with("-o is required");
  throw UsageError(format("{0}\nnote: {1}", error.what(),
                          lacksOutput ? "-o names the file to write, and --output a tensor"
                                      : "--help lists the commands and their options"));
}

} // namespace lathe
