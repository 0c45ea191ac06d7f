#include "samples/decode/CsvRows.h"

#include "support/Refusal.h"

namespace lathe::samples {

constexpr size_t kMostColumns = 1 << 20;

void forEachCsvRow(StringRef text, char separator, RowVisitor visit) {
  auto endsCell = [&](char c) { return c == separator || c == '\n' || c == '\r'; };
  std::vector<StringRef> cells;
  for (int64_t line = 1, breaks = 0; !text.empty(); line += 1 + std::exchange(breaks, 0)) {
    cells.clear();
    do {
      text = text.ltrim(' ');
      size_t close = StringRef::npos;
      if (text.starts_with("\"")) {
        // Two quotes stand for one. They stay so, as no number has them.
        for (close = text.find('"', 1);
             close != StringRef::npos && text.substr(close, 2) == "\"\"";)
          close = text.find('"', close + 2);
        breaks += text.take_front(close).count('\n');
      }
      // A quote that stays open takes the rest of the text, which is then no number.
      size_t end =
          text.find_if(endsCell, text.starts_with("\"") ? std::min(close, text.size()) : 0);
      StringRef cell = text.take_front(end).trim();
      bool isQuoted = close != StringRef::npos && cell.size() == close + 1;
      cells.push_back(isQuoted ? cell.slice(1, close).trim() : cell);
      LATHE_REQUIRE(cells.size() <= kMostColumns, "line {0} is past the limit of {1} columns", line,
                    kMostColumns);
      text = text.substr(end);
    } while (text.consume_front(StringRef(&separator, 1)));
    if (!text.consume_front("\r\n"))
      text = text.substr(1);
    while (!cells.empty() && cells.back().empty())
      cells.pop_back();
    if (!cells.empty())
      visit(line, cells);
  }
}

} // namespace lathe::samples
