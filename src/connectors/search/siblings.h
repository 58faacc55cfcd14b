#pragma once

#include <span>
#include <vector>

#include "plan/plan.h"

namespace millrace::search {

// Other tables of the job that may write to the same index. Unlike write_same_index(), it leaves
// out the hosts: merging is right in any index, and two names may lead to one cluster.
std::vector<const TableSpec*> find_siblings(const TableSpec& table, const Plan& plan);

// The table's columns, each with a type whose field also holds what the siblings write to it.
// Throws a script error if there is none, as for an object and a plain value.
Schema columns_to_map(const TableSpec& table, std::span<const TableSpec* const> siblings);

}  // namespace millrace::search
