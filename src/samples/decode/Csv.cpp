#include "samples/decode/Csv.h"

#include "samples/decode/CsvNumbers.h"
#include "samples/decode/CsvRows.h"
#include "support/Job.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/ConvertUTF.h"

namespace lathe::samples {
namespace {

constexpr StringRef kSums[] = {"total", "sum", "subtotal", "grand total"};

bool isNumber(StringRef cell) { return parseCell(cell, '.') || parseCell(cell, ','); }

bool isWhole(double x) { return x == std::floor(x); }

std::string shown(StringRef cell) {
  constexpr size_t kLongest = 40;
  return quoted(cell.take_front(kLongest)) + (cell.size() > kLongest ? "..." : "");
}

/// NumPy's comments start so. A spreadsheet's errors, such as #N/A, have no space, and no comment
/// is in quotes.
bool startsAsComment(StringRef text, StringRef cell, char separator) {
  return (cell.starts_with("# ") || (cell == "#" && separator == ' ')) &&
         !StringRef(text.data(), cell.data() - text.data()).ends_with("\"");
}

/// Spaces also stand within dates and names. So they do not part a row that has another separator,
/// unless that is a comma and clearly marks decimals, as in "1,5 2,5" and not in "Jan 4 2027,1".
class SpaceJudge {
public:
  bool parts(ArrayRef<StringRef> cells) {
    int64_t marked = 0;
    for (StringRef cell : cells)
      if (cell.find_first_of("\t;|,") != StringRef::npos) {
        ++marked;
        hasOther |= !isNumber(cell) || cell.starts_with(",") || cell.ends_with(",");
      }
    return marked == 0 || (!hasOther && llvm::all_of(cells.drop_front(marked > 1), isNumber));
  }

private:
  /// Whether any row so far has had one that is no decimal mark.
  bool hasOther = false;
};

/// The one that gives the first lines the most numbers. Doubtful rows count only if no other
/// has any. In a tie a comma loses, since it may be a decimal mark.
char findSeparator(StringRef text) {
  constexpr size_t kSeenBytes = 256 << 10;
  constexpr StringRef kSeparators = "\t;| ,";
  auto counts = llvm::map_to_vector(kSeparators, [&](char separator) {
    int64_t sure = 0, doubtful = 0;
    SpaceJudge spaces;
    forEachCsvRow(text.take_front(kSeenBytes), separator, [&](int64_t, ArrayRef<StringRef> cells) {
      bool isSure =
          !startsAsComment(text, cells[0], separator) && (separator != ' ' || spaces.parts(cells));
      (isSure ? sure : doubtful) += llvm::count_if(cells, isNumber);
    });
    return std::pair(sure, sure == 0 ? doubtful : 0);
  });
  return kSeparators[llvm::max_element(counts) - counts.begin()];
}

/// Whether the cells are 0, 1, 2 and so on, which pandas writes for columns that have no names.
bool countsFromZero(ArrayRef<StringRef> cells) {
  return llvm::all_of(llvm::enumerate(cells),
                      [](auto cell) { return cell.value() == std::to_string(cell.index()); });
}

/// Whether a program writes this where it has no number.
bool isMissing(StringRef cell) {
  cell.consume_front("-");
  return llvm::is_contained({"nan", "NaN", "inf", "Inf", "NA", "N/A", "#N/A", "NULL"}, cell) ||
         (cell.starts_with("#") && (cell.ends_with("!") || cell.ends_with("?")));
}

class TableReader {
public:
  explicit TableReader(StringRef text) : text(text), separator(findSeparator(text)) {}

  std::vector<Column> read() {
    readRows();
    // Under a header, rows that all start so have names such as "# 1".
    if (rows == 0 && header.size() > 1) {
      mayHaveComments = false;
      readRows();
    }
    checkComments();
    LATHE_REQUIRE(rows > 0, "it has no row of numbers");
    LATHE_REQUIRE(
        !mayHaveNumberedHeader(),
        "line {0} counts upwards, so it may be a header or a sample\n"
        "note: give the columns names in a first line, which takes its place if it is one",
        lines.front());
    LATHE_REQUIRE(!mayBeOneColumn(),
                  "it has one name, so its commas may part two columns or mark decimals\n"
                  "note: name both columns, or save the numbers with decimal points");

    for (auto [column, name] : llvm::zip(columns, header))
      column.name = name;
    for (Column &column : columns)
      noteMissing(column, rows);
    llvm::erase_if(columns, [&](const Column &column) { return !isUsed[column.number - 1]; });
    // pandas and R number the rows in a first column that has no name.
    auto isNamed = [](const Column &column) { return !column.name.empty(); };
    if (columns.size() > 1 && llvm::is_contained({"", "Unnamed: 0"}, columns[0].name) &&
        llvm::all_of(llvm::drop_begin(columns), isNamed) &&
        llvm::all_of(columns[0].values, isWhole))
      columns.erase(columns.begin());
    if (columns.size() == 1)
      noteGap(columns[0]);
    return std::move(columns);
  }

private:
  /// Visits either the comments or the other rows.
  void forEachRow(RowVisitor visit, bool ofComments = false) const {
    forEachCsvRow(text, separator, [&](int64_t line, ArrayRef<StringRef> cells) {
      Job::checkInterrupt();
      if (ofComments == (mayHaveComments && startsAsComment(text, cells[0], separator)))
        visit(line, cells);
    });
  }

  void readRows() {
    findDecimalMark();
    forEachRow([&](int64_t line, ArrayRef<StringRef> cells) {
      if (rows == 0 && isHeader(cells))
        header.assign(cells.begin(), cells.end());
      else
        addRow(line, cells);
    });
  }

  /// Whether a comment has numbers where the rows have theirs, and no words there.
  bool mayBeRow(int64_t line, ArrayRef<StringRef> cells) const {
    if (rows == 0)
      return llvm::any_of(cells, isNumber);
    // NumPy puts a # before its header, which may be numbers.
    if (!columns[0].isText() && (line < lines.front() || separator == ' '))
      return false;
    bool hasNumber = false;
    for (auto [column, cell] : llvm::drop_begin(llvm::zip(columns, cells))) {
      if (column.isText() || cell.empty() || isMissing(cell))
        continue;
      if (!isNumber(cell))
        return false;
      hasNumber = true;
    }
    return hasNumber;
  }

  void checkComments() const {
    auto check = [&](int64_t line, ArrayRef<StringRef> cells) {
      LATHE_REQUIRE(!mayBeRow(line, cells),
                    "line {0} starts with {1}, so it may be a comment or a sample\n"
                    "note: take out the line, or its #",
                    line, shown(cells[0]));
    };
    if (text.contains('#'))
      forEachRow(check, /*ofComments=*/true);
  }

  /// 1,234 is two numbers, and another cell that has only one reading tells which.
  void findDecimalMark() {
    std::string doubt;
    mark.reset();
    forEachRow([&](int64_t line, ArrayRef<StringRef> cells) {
      for (StringRef cell : cells) {
        if (mark || (!cell.contains('.') && !cell.contains(',')))
          continue;
        bool hasPoint = parseCell(cell, '.').has_value();
        bool hasComma = parseCell(cell, ',').has_value();
        // Between commas or spaces, no program writes 1.234 for a thousand and more.
        if (hasPoint && (!hasComma || (!cell.contains(',') && StringRef(", ").contains(separator))))
          mark = '.';
        else if (hasComma && !hasPoint)
          mark = ',';
        else if (hasComma && doubt.empty())
          doubt = format("line {0} has {1}", line, shown(cell));
      }
    });
    LATHE_REQUIRE(mark || doubt.empty(),
                  "{0}, and no cell shows whether that marks decimals or thousands\n"
                  "note: save the numbers without a mark for thousands, or with four decimals",
                  doubt);
    mark = mark.value_or('.');
  }

  bool isHeader(ArrayRef<StringRef> cells) const {
    bool hasName = llvm::any_of(cells, [](StringRef x) { return !x.empty() && !isMissing(x); });
    return (hasName && llvm::none_of(cells, isNumber)) ||
           (header.empty() && cells[0].empty() && countsFromZero(cells.drop_front()));
  }

  /// Whether the numbers of the first row count from 0, or count as years do above fractions.
  bool mayHaveNumberedHeader() const {
    int64_t count = 0;
    double start = 0;
    bool hasFractions = false;
    for (const Column &column : columns) {
      if (column.isText())
        continue;
      start = count == 0 ? std::floor(column.values[0]) : start;
      if (column.values[0] != start + static_cast<double>(count++))
        return false;
      hasFractions |= !llvm::all_of(column.values, isWhole);
    }
    return header.empty() && rows > 1 &&
           ((count >= 3 && start == 0) || (count >= 2 && hasFractions));
  }

  /// A spreadsheet has no separator to write for one column, so it puts no quotes around 1,5.
  bool mayBeOneColumn() const {
    auto isDigits = [](const Column &x) { return !x.isText() && llvm::all_of(x.values, isWhole); };
    return separator == ',' && header.size() == 1 && header[0] != "sep=" && columns.size() == 2 &&
           llvm::all_of(columns, isDigits);
  }

  /// A row may end before a column. That shows when the column is next used, to keep time linear.
  void noteMissing(Column &column, int64_t row) const {
    if (column.fault.empty() && std::ssize(column.values) < row)
      column.fault =
          format("line {0} has nothing in column {1}", lines[column.values.size()], column.number);
  }

  /// In a single column, an empty line may be a value that is missing. Some files have one after
  /// each.
  void noteGap(Column &column) const {
    for (size_t row = 2; row < lines.size() && column.fault.empty(); ++row)
      if (int64_t step = lines[row] - lines[row - 1], first = lines[1] - lines[0]; step != first)
        column.fault = format("line {0} has nothing in column {1}",
                              lines[step > first ? row - 1 : 0] + 1, column.number);
  }

  void addRow(int64_t line, ArrayRef<StringRef> cells) {
    StringRef label = cells[0].rtrim(':');
    auto isLabel = [&](StringRef word) { return label.equals_insensitive(word); };
    LATHE_REQUIRE(llvm::none_of(kSums, isLabel),
                  "line {0} starts with {1}, so it is no sample\nnote: take it out", line,
                  shown(label));
    lines.push_back(line);
    while (columns.size() < cells.size())
      columns.push_back({.number = std::ssize(columns) + 1});
    isUsed.resize(columns.size());
    for (auto [column, cell] : llvm::zip(columns, cells)) {
      if (cell.empty())
        continue;
      isUsed[column.number - 1] = true;
      noteMissing(column, rows);
      if (std::optional<double> value = parseCell(cell, *mark))
        column.values.push_back(*value);
      else if (column.fault.empty())
        column.fault = format("line {0} has {1} in column {2}, which is not a number{3}", line,
                              shown(cell), column.number,
                              isNumber(cell) ? " with the decimal mark of the other cells" : "");
    }
    ++rows;
  }

  StringRef text;
  char separator;
  bool mayHaveComments = true;
  std::optional<char> mark;
  std::vector<StringRef> header;
  std::vector<Column> columns;
  std::vector<bool> isUsed;
  int64_t rows = 0;
  /// Where each row starts.
  std::vector<int64_t> lines;
};

} // namespace

std::vector<Column> decodeCsv(StringRef bytes) {
  std::string narrowed;
  if (ArrayRef wide(bytes.data(), bytes.size()); llvm::hasUTF16ByteOrderMark(wide)) {
    LATHE_REQUIRE(wide.size() % 2 == 0 && llvm::convertUTF16ToUTF8String(wide, narrowed),
                  "its UTF-16 text is damaged");
    bytes = narrowed;
  }
  bytes.consume_front("\uFEFF");
  LATHE_REQUIRE(!bytes.contains('\0'), "it is not text in UTF-8, or in UTF-16 with a byte order "
                                       "mark\nnote: save it as CSV");
  return TableReader(bytes).read();
}

} // namespace lathe::samples
