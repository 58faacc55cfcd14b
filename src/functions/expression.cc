#include "functions/expression.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "functions/casts.h"
#include "functions/kernel.h"
#include "functions/value_text.h"
#include "types/binary_text.h"
#include "types/row.h"

namespace millrace {
namespace {

constexpr std::string_view kFieldAccess = "FIELD";

// Remembers results, since views share subexpressions and a plain walk could take exponential time.
class Substitution {
 public:
  explicit Substitution(const std::function<ExpressionPtr(const Expression&)>& replace)
      : replace_(replace) {}

  ExpressionPtr apply(const ExpressionPtr& expression) {
    if (expression->kind == Expression::Kind::ColumnRef) return replace_(*expression);
    if (expression->arguments.empty()) return expression;
    ExpressionPtr& result = done_[expression.get()];
    if (result) return result;
    Expression call = *expression;
    for (ExpressionPtr& argument : call.arguments) {
      argument = apply(argument);
      call.deterministic &= argument->deterministic;
    }
    return result = fold_constant(std::move(call));
  }

 private:
  const std::function<ExpressionPtr(const Expression&)>& replace_;
  std::unordered_map<const Expression*, ExpressionPtr> done_;
};

std::string quoted(std::string_view text) {
  std::string result = "'";
  for (const char c : text) result.append(c == '\'' ? 2 : 1, c);
  return result + "'";
}

std::string literal_text(const Value& value, const Type& type) {
  if (value.is_null())
    return type.id == TypeId::Null ? "NULL" : "CAST(NULL AS " + type.to_string() + ")";
  if (value.is_fault()) return "FAULT(" + quoted(value.bytes()) + ")";
  if (type.is_string()) return quoted(value.bytes());
  if (type.is_nested()) {
    std::vector<std::string> parts;
    for (RowReader reader(value.bytes()); !reader.done();) {
      const Type& part = type.fields[parts.size() % type.fields.size()].type;
      parts.push_back(literal_text(reader.next().value(part), part));
    }
    return type.to_string() + "[" + join(parts, ", ") + "]";
  }
  ByteBuffer text;
  if (type.is_binary()) {
    encode_hex(text, value.bytes());
    return "X" + quoted(text.view());
  }
  append_text(text, value, type, TimeZone());
  if (type.id == TypeId::Int || type.id == TypeId::Boolean || type.scale > 0)
    return std::string(text.view());
  return type.to_string() + " " + quoted(text.view());
}

// A name that several columns share is followed by the column's position.
std::string column_text(std::size_t column, const Schema& input) {
  if (column >= input.size()) return "$" + std::to_string(column);
  const std::string& name = input[column].name;
  const bool unique = !name.empty() && std::ranges::count(input, name, &Field::name) == 1;
  return unique ? name : name + "$" + std::to_string(column);
}

bool is_infix(std::string_view name) {
  return name[0] < 'A' || name[0] > 'Z' || name == "AND" || name == "OR" ||
         name == "IS DISTINCT FROM";
}

std::string call_text(const Expression& call, const Schema& input) {
  const std::string& name = call.function;
  std::vector<std::string> parts;
  for (const ExpressionPtr& argument : call.arguments) parts.push_back(to_string(*argument, input));
  if (name == kFieldAccess)
    return parts[0] + "." +
           column_text(call.arguments[1]->literal_value().int64(), call.arguments[0]->type.fields);
  if (name == kCast || name == kTryCast)
    return name + "(" + parts[0] + " AS " + call.type.to_string() + ")";
  if (parts.size() > 1 && is_infix(name)) return "(" + join(parts, " " + name + " ") + ")";
  if (parts.size() == 1 && name.starts_with("IS ")) return "(" + parts[0] + " " + name + ")";
  return name + "(" + join(parts, ", ") + ")";
}

}  // namespace

Value Expression::literal_value() const { return FieldView(literal.data()).value(type); }

ExpressionPtr make_column(std::size_t column, Type type) {
  return std::make_shared<const Expression>(
      Expression{.kind = Expression::Kind::ColumnRef, .type = std::move(type), .column = column});
}

ExpressionPtr make_literal(const Value& value, Type type) {
  ByteBuffer packed;
  append_value(packed, value);
  return std::make_shared<const Expression>(
      Expression{.type = std::move(type), .literal = std::string(packed.view())});
}

ExpressionPtr make_field_access(ExpressionPtr row, std::size_t index) {
  Type type = row->type.fields[index].type;
  Kernel kernel = for_each_row([ index, storage = type.storage() ](
      Row fields) __attribute__((flatten)) { return field_at(fields, index).value(storage); });
  return make_bound_call(kFieldAccess,
                         {std::move(row), make_literal(Value::of_integer(index), Type::integer())},
                         {std::move(type), std::move(kernel)});
}

std::optional<std::size_t> passed_column(const Expression& expression) {
  if (expression.kind == Expression::Kind::ColumnRef) return expression.column;
  if ((expression.function == kCast || expression.function == kTryCast) &&
      cast_keeps_bytes(expression.arguments[0]->type, expression.type))
    return passed_column(*expression.arguments[0]);
  return std::nullopt;
}

void for_each_column(const Expression& expression, const std::function<void(std::size_t)>& visit) {
  if (expression.kind == Expression::Kind::ColumnRef) visit(expression.column);
  for (const ExpressionPtr& argument : expression.arguments) for_each_column(*argument, visit);
}

ExpressionPtr substitute_columns(const ExpressionPtr& expression,
                                 const std::function<ExpressionPtr(const Expression&)>& replace) {
  return Substitution(replace).apply(expression);
}

bool same_expression(const Expression& a, const Expression& b) {
  if (&a == &b) return true;
  return a.kind == b.kind && a.column == b.column && a.function == b.function &&
         a.literal == b.literal && a.time_zone == b.time_zone && a.type == b.type &&
         std::ranges::equal(a.arguments, b.arguments,
                            [](const auto& x, const auto& y) { return same_expression(*x, *y); });
}

std::string to_string(const Expression& expression, const Schema& input) {
  if (expression.kind == Expression::Kind::ColumnRef) return column_text(expression.column, input);
  if (expression.kind == Expression::Kind::Literal) {
    const std::string text = literal_text(expression.literal_value(), expression.type);
    return expression.function.empty() ? text : expression.function + "(" + text + ")";
  }
  const std::string text = call_text(expression, input);
  return expression.time_zone.empty() ? text : text + " AT " + quoted(expression.time_zone);
}

}  // namespace millrace
