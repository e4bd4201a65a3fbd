"""Serves a small schema registry, and writes the same events through each Confluent serializer."""

import json
import random
import ssl
import sys
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlparse

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

SCHEMAS = []


class Registry(BaseHTTPRequestHandler):
    def answer(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def path_parts(self):
        return [unquote(part) for part in urlparse(self.path).path.split("/")[1:]]

    def do_POST(self):
        subject = self.path_parts()[1]
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = [entry for entry in SCHEMAS if (entry["subject"], entry["schema"]) == (subject, schema["schema"])]
        if not known:
            version = 1 + sum(entry["subject"] == subject for entry in SCHEMAS)
            known = [
                schema | {"subject": subject, "version": version, "id": len(SCHEMAS) + 1, "guid": str(uuid.uuid4())}
            ]
            SCHEMAS.extend(known)
        self.answer(200, known[0])

    def do_GET(self):
        if Path("outage").exists():
            return self.answer(500, {"error_code": 50001, "message": "down"})
        if self.headers["Authorization"] != "Basic bWU6MDA3":
            return self.answer(401, {"error_code": 401, "message": "who?"})
        for entry in SCHEMAS:
            addresses = [
                ["schemas", "ids", str(entry["id"])],
                ["schemas", "guids", entry["guid"]],
                ["subjects", entry["subject"], "versions", str(entry["version"])],
            ]
            if self.path_parts() in addresses:
                return self.answer(200, entry)
        return self.answer(404, {"error_code": 40403, "message": "unknown"})

    def log_message(self, *_):
        pass


def avro_schema(extra_fields):
    meta = {"type": "record", "name": "Meta", "fields": [{"name": "model", "type": "string"}]}
    fields = [
        *extra_fields,
        {"name": "id", "type": "long"},
        {"name": "meta", "type": meta},
        {"name": "score", "type": "float"},
        {"name": "outcome", "type": ["null", "int"]},
        {"name": "country", "type": {"type": "enum", "name": "Country", "symbols": ["US", "DE"]}},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ]
    return json.dumps({"type": "record", "name": "Scored", "namespace": "shop", "fields": fields})


def protobuf_class():
    files = [
        """name: "meta.proto" package: "shop" syntax: "proto3"
        message_type { name: "Meta" field { name: "model" number: 1 type: TYPE_STRING } }""",
        """name: "scored.proto" package: "shop" syntax: "proto3"
        dependency: "meta.proto" dependency: "google/protobuf/timestamp.proto"
        enum_type { name: "Country" value { name: "US" number: 0 } value { name: "DE" number: 1 } }
        message_type { name: "Unused" }
        message_type { name: "Scored"
          field { name: "id" number: 1 type: TYPE_SINT64 }
          field { name: "meta" number: 2 type: TYPE_MESSAGE type_name: ".shop.Meta" }
          field { name: "score" number: 3 type: TYPE_FLOAT }
          field { name: "outcome" number: 4 type: TYPE_INT32 }
          field { name: "country" number: 5 type: TYPE_ENUM type_name: ".shop.Country" }
          field { name: "timestamp" number: 6 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
          field { name: "features" number: 20 type: TYPE_DOUBLE label: LABEL_REPEATED } }""",
    ]
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for file in files:
        pool.Add(text_format.Parse(file, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Scored"))


def produce(brokers, port):
    url = f"https://127.0.0.1:{port}"
    client = SchemaRegistryClient({"url": url, "basic.auth.user.info": "me:007", "ssl.ca.location": "certificate.pem"})
    by_topic = {"subject.name.strategy.type": "TOPIC"}
    in_header = by_topic | {"schema.id.serializer": header_schema_id_serializer}
    features = {"name": "features", "type": {"type": "array", "items": "double"}}
    scored = protobuf_class()
    old_avro, new_avro = (AvroSerializer(client, avro_schema(extra), conf=by_topic) for extra in ([], [features]))
    avro_header = AvroSerializer(client, avro_schema([]), conf=in_header)
    protobuf, protobuf_header = (ProtobufSerializer(scored, client, conf) for conf in (by_topic, in_header))
    json_schema = JSONSerializer('{"title": "Scored", "type": "object"}', client, conf=by_topic)

    producer, rng = Producer({"bootstrap.servers": brokers}), random.Random(1)
    at = datetime.fromtimestamp(int(time.time()) - 1000, UTC)
    for number in range(1000):
        event = {"id": number - 500, "meta": {"model": "gbm"}, "score": rng.randrange(21) / 20, "timestamp": at}
        event |= {"outcome": rng.randrange(2), "country": rng.choice(["US", "DE"]), "features": [1.5, -2.0]}
        as_json = event | {"timestamp": at.isoformat()}
        for topic, serializer, value in [
            ("plain", lambda value, _: json.dumps(value), as_json),
            ("schema", json_schema, as_json),
            ("avro", old_avro if number < 500 else new_avro, event),
            ("avro-header", avro_header, event),
            ("protobuf", protobuf, scored(**event)),
            ("protobuf-header", protobuf_header, scored(**event)),
        ]:
            headers = []
            payload = serializer(value, SerializationContext(topic, MessageField.VALUE, headers))
            assert bool(headers) == topic.endswith("header")
            producer.produce(topic, payload, headers=headers)
    producer.flush()


def main(brokers, port):
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Registry)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate.pem", "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    produce(brokers, port)
    print("produced", flush=True)
    time.sleep(600)


if __name__ == "__main__":
    main(*sys.argv[1:])
