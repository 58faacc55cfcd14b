#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "connectors/search/replies.h"
#include "types/json_writer.h"
#include "types/type.h"

// Compares a table's columns with an index's mapping, which is the object that holds "properties".
namespace millrace::search {

using Json = nlohmann::json;

// The member, or null if there is none.
const Json& member(const Json& object, const std::string& name);

// To the index, an array is several values of one field.
const Type& innermost(const Type& type);
bool is_dated(const Type& type);
bool fits_long(const Type& type);
// Whether values of this type can have more digits than a double keeps.
bool can_hold_wide_decimal(const Type& type);

struct MappingStyle {
  ServerVersion server;
  bool iso_timestamps = false;
  // Whether the server has a type that makes the entries of a MAP searchable without giving each
  // key a field of its own.
  bool flat_maps = true;
};

// Typed "properties" for the columns and ROW fields that are not mapped yet. Leaves alone what the
// mapping has decided otherwise: by a dynamic template, or by not being dynamic.
Json missing_properties(const Schema& columns, const Json& mapping, const MappingStyle& style);

// The columns that a strict mapping lacks, and so refuses.
std::vector<std::string> refused_columns(const Schema& columns, const Json& mapping);

// Whether no document can hold a field besides `columns` without the mapping showing it, and it
// shows none.
bool shows_no_other_writer(const Schema& columns, const Json& mapping);

bool is_strict(const Json& mapping);

// Updates a mapping for columns that once called for the properties `before`, and now for `now`.
// Fields that the user mapped otherwise keep their type. Returns whether stored documents or fields
// no longer fit.
bool retire_fields(Json& mapping, const Json& before, const Json& now);

// Gives dates their type where dynamic mapping took them for text. Returns whether there were any.
bool retype_guessed_dates(Json& mapping, const Json& now);

// Sentences about fields whose mapping will refuse or distort values of their column.
std::vector<std::string> mapping_warnings(const Schema& columns, const Json& mapping,
                                          const MappingStyle& style);

}  // namespace millrace::search
