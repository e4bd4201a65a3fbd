//! The files that Confluent's clients import without registering them.

/// Each one's name, package and body.
const BUILT_IN: [(&str, &str, &str); 8] = [
    (
        "confluent/meta.proto",
        "confluent",
        r#"import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "confluent.type",
        "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("confluent/types/decimal.proto", "confluent.type", r#"import public "confluent/type/decimal.proto";"#),
    ("confluent/type/variant.proto", "confluent.type", "message Variant { bytes metadata = 1; bytes value = 2; }"),
    ("google/type/date.proto", "google.type", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    ("google/type/decimal.proto", "google.type", "message Decimal { string value = 1; }"),
    (
        "google/type/money.proto",
        "google.type",
        "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/postal_address.proto",
        "google.type",
        "message PostalAddress { string region_code = 2; string language_code = 3; }",
    ),
];

/// The rest of `google/type`, which can be skipped but not read.
const OPAQUE: [(&str, &str); 13] = [
    ("calendar_period", "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; }"),
    ("color", "message Color {}"),
    ("datetime", "message DateTime {} message TimeZone {}"),
    ("dayofweek", "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; }"),
    ("expr", "message Expr {}"),
    ("fraction", "message Fraction {}"),
    ("interval", "message Interval {}"),
    ("latlng", "message LatLng {}"),
    ("localized_text", "message LocalizedText {}"),
    ("month", "enum Month { MONTH_UNSPECIFIED = 0; }"),
    ("phone_number", "message PhoneNumber {}"),
    ("quaternion", "message Quaternion {}"),
    ("timeofday", "message TimeOfDay {}"),
];

pub fn source(name: &str) -> Option<String> {
    let readable = BUILT_IN.iter().find(|(file, ..)| *file == name).map(|&(_, package, body)| (package, body));
    let opaque = OPAQUE.iter().find(|(file, _)| name == format!("google/type/{file}.proto"));
    let (package, body) = readable.or(opaque.map(|&(_, body)| ("google.type", body)))?;
    Some(format!("syntax = \"proto3\"; package {package}; {body}"))
}
