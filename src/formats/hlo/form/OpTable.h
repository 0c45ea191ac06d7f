// What every encoding needs to know of an op: its counts, its attributes and their kinds.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::hlo {

/// What an attribute holds. Several kinds are alike in memory, and differ in how they are written.
enum class Kind : uint8_t {
  Integer,
  Integer32,
  Number,
  Flag,
  Unit, ///< A flag that text writes by being there.
  List,
  Flags, ///< A list that is written as booleans.
  Table,
  Text,
  Symbol,
  Symbols,
  Enum,
  Enums,
  Struct,
  Array, ///< Any array. An empty one is left out.
  Shardy,
  Other,
};

/// An attribute of an op, or a field of a struct.
struct Field {
  StringRef name;
  Kind kind;
  /// The name of an enum, of a struct or of one of Shardy's attributes.
  StringRef type;
  /// What stands before its "=" in the pretty syntax.
  StringRef keyword;
  /// The first version of the VHLO op that has it.
  int since = 1;
  /// What an absent integer is, or each element of an absent list about a window.
  int64_t otherwise = 0;
  /// The dialect that an enum is written in.
  StringRef dialect = "stablehlo";
};

/// The pretty syntax that text is written in. More are read.
enum class Syntax : uint8_t {
  Generic,
  Functional, ///< operands, keyword = value : (types) -> types
  Uniform,    ///< The same, with one type if all are equal.
};

/// A count of operands, results or regions.
struct Count {
  Count(int exactly, bool orMore = false) : least(exactly), orMore(orMore) {}
  bool allows(int64_t count) const { return count == least || (orMore && count > least); }

  int least;
  bool orMore;
};

struct OpRow {
  /// The names of the ops, with spaces between them. Those without a dialect are StableHLO's.
  StringRef names;
  Count operands, results;
  Syntax syntax = Syntax::Generic;
  std::vector<Field> fields;
  Count regions = 0;
};

/// The row of "stablehlo.add", or null.
const OpRow *findOp(StringRef name);
const Field *findField(ArrayRef<Field> fields, StringRef name);
/// Empty for a name that is no struct's.
ArrayRef<Field> structFields(StringRef type);

struct EnumRow {
  StringRef type;
  /// The code of its attribute in VHLO.
  uint64_t code;
  /// At the positions that are their numbers in VHLO and in protos.
  std::vector<StringRef> cases;

  /// Both refuse what is no case.
  int64_t numberOf(StringRef name) const;
  StringRef nameOf(uint64_t number) const;
};

ArrayRef<EnumRow> enums();
/// Null for a name that is no enum's.
const EnumRow *findEnum(StringRef type);

} // namespace lathe::hlo
