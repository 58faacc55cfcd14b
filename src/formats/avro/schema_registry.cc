#include "formats/avro/schema_registry.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "base/secrets.h"
#include "base/text.h"
#include "formats/changes.h"
#include "formats/key_store.h"
#include "types/json_writer.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kReferencesMax = 500;

// Options, by the client properties that they stand for.
const std::map<std::string, std::string> kOptions = {
    {"basic.auth.credentials.source", "basic-auth.credentials-source"},
    {"basic.auth.user.info", "basic-auth.user-info"},
    {"bearer.auth.credentials.source", "bearer-auth.credentials-source"},
    {"bearer.auth.token", "bearer-auth.token"},
    {"ssl.key.password", "ssl.key.password"},
    {"ssl.keystore.location", "ssl.keystore.location"},
    {"ssl.keystore.password", "ssl.keystore.password"},
    {"ssl.truststore.location", "ssl.truststore.location"},
    {"ssl.truststore.password", "ssl.truststore.password"},
};

template <typename T>
std::optional<T> field_of(const HttpResponse& response, const char* name) {
  simdjson::dom::parser parser;
  std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T> value;
  if (parser.parse(response.body)[name].get(value) != simdjson::SUCCESS) return std::nullopt;
  return T(value);
}

std::string describe(const HttpResponse& response) {
  if (!response.answered()) return response.failure;
  return fmt::format(
      "HTTP {}, {}", response.status,
      abbreviate(field_of<std::string>(response, "message").value_or(response.body), 300));
}

// A gateway without a route says 404 too, and a login page 200. Were that taken for the lack of a
// schema, good messages would become dead letters.
bool is_registrys_verdict(const HttpResponse& response) {
  if (!response.answered() || response.status >= 500 || response.status == 408 ||
      response.status == 429)
    return false;
  if (!response.ok()) return field_of<std::int64_t>(response, "error_code").has_value();
  return field_of<std::string>(response, "schema") || field_of<std::uint64_t>(response, "id");
}

std::vector<std::string> reference_paths(const HttpResponse& response) {
  simdjson::dom::parser parser;
  simdjson::dom::array references;
  if (parser.parse(response.body)["references"].get(references) != simdjson::SUCCESS) return {};
  std::vector<std::string> paths;
  for (const simdjson::dom::element reference : references) {
    std::string_view subject;
    std::int64_t version = 0;
    if (reference["subject"].get(subject) != simdjson::SUCCESS ||
        reference["version"].get(version) != simdjson::SUCCESS)
      continue;
    paths.push_back(
        fmt::format("/subjects/{}/versions/{}?deleted=true", url_encode(subject), version));
  }
  return paths;
}

}  // namespace

SchemaRegistry::SchemaRegistry(OptionReader& options, const std::string& prefix) {
  const std::string old_url = prefix + "schema-registry.url";
  const std::string url_key = options.text(old_url) ? old_url : prefix + "url";
  urls_ = split_list(options.required(url_key), ',');
  const auto is_http = [](const std::string& url) {
    return url.starts_with("http://") || url.starts_with("https://");
  };
  if (urls_.empty() || !std::ranges::all_of(urls_, is_http)) {
    throw options.error(url_key, "The registry's URL must start with http:// or https://.");
  }
  for (std::string& url : urls_) url.erase(url.find_last_not_of('/') + 1);

  for (auto [name, value] : options.with_prefix(prefix + "properties.")) {
    if (name.starts_with("schema.registry.")) name.erase(0, name.find('.', 7) + 1);
    properties_[name] = value;
  }
  for (const auto& [property, option] : kOptions) {
    if (const auto value = options.text(prefix + option)) properties_[property] = *value;
  }
  options.choice(prefix + "basic-auth.credentials-source", {"USER_INFO", "URL"});
  options.choice(prefix + "bearer-auth.credentials-source", {"STATIC_TOKEN"});
  if (properties_["bearer.auth.token"].find_first_of("\r\n") != std::string::npos) {
    throw options.error(prefix + "bearer-auth.token", "The token holds a line break.",
                        "Remove it.");
  }
}

HttpSettings SchemaRegistry::settings() const {
  auto properties = properties_;
  HttpSettings settings;
  settings.headers = {"Content-Type: application/vnd.schemaregistry.v1+json"};
  const std::string& login = properties["basic.auth.user.info"];
  settings.username = login.substr(0, login.find(':'));
  settings.password = login.substr(std::min(settings.username.size() + 1, login.size()));
  if (const std::string& token = properties["bearer.auth.token"]; !token.empty()) {
    settings.headers.push_back("Authorization: Bearer " + token);
  }
  if (const std::string& path = properties["ssl.truststore.location"]; !path.empty()) {
    settings.tls.ca_pem = read_key_store(path, properties["ssl.truststore.password"]).certificates;
  }
  if (const std::string& path = properties["ssl.keystore.location"]; !path.empty()) {
    settings.tls.key_password = properties["ssl.key.password"];
    const KeyStore store =
        read_key_store(path, properties["ssl.keystore.password"], settings.tls.key_password);
    settings.tls.certificate_and_key_pem = store.certificates + store.key;
  }
  return settings;
}

// Each schema is asked for once, so calls keep no connection.
HttpResponse SchemaRegistry::call(const std::string& path, const std::string& body) const {
  const StopSignal never;  // The timeout is short instead.
  HttpClient client(settings(), never);
  HttpResponse response;
  for (const std::string& url : urls_) {
    response = client.send(
        {.method = body.empty() ? "GET" : "POST", .url = url + path, .body = body, .timeout = 10s});
    const bool denied = response.status == 401 || response.status == 403;
    if (denied || response.outcome == HttpResponse::Outcome::TlsRefused) {
      throw Error(
          {.cause = fmt::format("Cannot use the schema registry {}: {}.", mask_secrets(url),
                                describe(response)),
           .fix = denied ? "Check the format's options basic-auth.user-info or bearer-auth.token."
                         : "Check the format's options ssl.truststore.* and ssl.keystore.*."});
    }
    if (is_registrys_verdict(response)) return response;
  }
  throw Error({.cause = fmt::format("Cannot reach the schema registry {}: {}.",
                                    mask_secrets(urls_.back()), describe(response)),
               .fix = "Check that it runs, and the format's option url.",
               .retry = Retry::Later});
}

void SchemaRegistry::collect(const std::string& path, std::uint32_t id, std::set<std::string>& seen,
                             std::vector<std::string>& schemas) const {
  if (!seen.insert(path).second) return;
  if (seen.size() > kReferencesMax)
    throw BadMessage{fmt::format("Its schema {} refers to over {} others.", id, kReferencesMax)};
  const HttpResponse response = call(path, {});
  const std::optional<std::string> schema = field_of<std::string>(response, "schema");
  if (!response.ok() || !schema) {
    throw BadMessage{
        fmt::format("The registry does not give its schema {}: {}.", id, describe(response)),
        "Check that the format's option url names the writer's registry."};
  }
  const std::string kind = field_of<std::string>(response, "schemaType").value_or("AVRO");
  if (kind != "AVRO") throw BadMessage{fmt::format("Its schema {} is {}, not Avro.", id, kind)};
  for (const std::string& reference : reference_paths(response))
    collect(reference, id, seen, schemas);
  schemas.push_back(*schema);
}

AvroSchemaPtr SchemaRegistry::fetch(std::uint32_t id) const {
  std::set<std::string> seen;
  std::vector<std::string> schemas;
  collect(fmt::format("/schemas/ids/{}", id), id, seen, schemas);
  return std::make_shared<AvroSchema>(schemas.back(), std::span(schemas).first(schemas.size() - 1));
}

std::uint32_t SchemaRegistry::add(const std::string& subject, const std::string& schema) const {
  ByteBuffer body;
  body.append(R"({"schema":)");
  write_json_string(body, schema);
  body.push_back('}');
  const HttpResponse response =
      call(fmt::format("/subjects/{}/versions", url_encode(subject)), std::string(body.view()));
  const std::optional<std::uint64_t> id = field_of<std::uint64_t>(response, "id");
  if (response.ok() && id) return static_cast<std::uint32_t>(*id);
  throw Error(
      {.cause = fmt::format("The registry refuses the table's schema for the subject {}: {}.",
                            subject, describe(response)),
       .fix = "Make the columns compatible, or set the format's option subject or schema."});
}

}  // namespace millrace
