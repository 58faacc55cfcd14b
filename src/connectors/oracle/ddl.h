#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/oracle/column.h"

namespace millrace::oracle {

enum class DdlEffect {
  None,
  Reshapes,   // The catalog may have changed.
  Truncates,  // Every row is gone.
  Destroys,   // Rows or values that the job reads have changed, and the redo does not say how.
};

// DDL as it was typed. Only keywords and names are looked at.
class Ddl {
 public:
  explicit Ddl(std::string_view sql);

  // On the table that LogMiner files it under.
  DdlEffect effect_on(std::span<const OracleColumn> columns) const;
  // Whether it swaps another table's partition with a table of this name.
  bool exchanges_with(std::string_view table) const;
  // Whether it may empty other tables than the one that LogMiner files it under.
  bool truncates_others() const;
  // Whether rows leave with a partition, as they then do in tables partitioned by reference to it.
  bool removes_partitions() const;
  // Whether a new table name may have appeared.
  bool names_a_table() const;

 private:
  // The position just after the first occurrence of these words, or 0.
  std::size_t after(std::string_view first, std::string_view second) const;
  bool starts_with(std::string_view first, std::string_view second) const {
    return after(first, second) == 2;
  }
  bool mentions(std::string_view name, std::size_t from) const;

  // Words in upper case, "(", and quoted names with their opening quote.
  std::vector<std::string> tokens_;
};

}  // namespace millrace::oracle
