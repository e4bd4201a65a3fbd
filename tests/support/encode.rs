//! Just enough of Avro and Protobuf to write records by hand.

pub fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn avro_long(value: i64) -> Vec<u8> {
    varint(((value << 1) ^ (value >> 63)) as u64)
}

pub fn avro_text(text: &str) -> Vec<u8> {
    [&avro_long(text.len() as i64), text.as_bytes()].concat()
}

pub fn proto_number(field: u64, value: u64) -> Vec<u8> {
    if value == 0 { Vec::new() } else { [varint(field << 3), varint(value)].concat() }
}

pub fn proto_double(field: u64, value: f64) -> Vec<u8> {
    [&varint(field << 3 | 1)[..], &value.to_le_bytes()].concat()
}

pub fn proto_bytes(field: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

/// What a registry's serializers put before the body.
pub fn frame(schema_id: u32) -> Vec<u8> {
    [&[0][..], &schema_id.to_be_bytes()].concat()
}
