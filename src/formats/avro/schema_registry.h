#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/http.h"
#include "base/options.h"
#include "formats/avro/avro_schema.h"

namespace millrace {

// A client of a Confluent schema registry. Threads may share one. Calls throw Error, with
// Retry::Later for an outage.
class SchemaRegistry {
 public:
  // Throws a script error.
  SchemaRegistry(OptionReader& options, const std::string& prefix);

  // Throws BadMessage if there is no such Avro schema.
  AvroSchemaPtr fetch(std::uint32_t id) const;
  std::uint32_t add(const std::string& subject, const std::string& schema) const;

 private:
  HttpSettings settings() const;
  // Appends the schema at `path`, after those that it refers to and that are not yet `seen`.
  void collect(const std::string& path, std::uint32_t id, std::set<std::string>& seen,
               std::vector<std::string>& schemas) const;
  HttpResponse call(const std::string& path, const std::string& body) const;

  std::vector<std::string> urls_;
  std::map<std::string, std::string> properties_;
};

}  // namespace millrace
