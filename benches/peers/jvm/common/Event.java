import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;

/** A prediction or an outcome. A plain object, so that Flink serializes it without Kryo. */
public final class Event {
    private static final JsonFactory JSON = new JsonFactory();

    public String id;
    /** Null in an outcome. */
    public String model;
    public String version;
    public int label;
    public long timestamp;

    /** Streams through the record and builds only the fields that the job needs. */
    static Event parse(byte[] record) {
        Event event = new Event();
        try (JsonParser parser = JSON.createParser(record)) {
            parser.nextToken();
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                JsonToken token = parser.nextToken();
                switch (name) {
                    case "id" -> event.id = parser.getText();
                    case "model" -> event.model = parser.getText();
                    case "version" -> event.version = parser.getText();
                    case "prediction", "outcome" -> event.label = parser.getIntValue();
                    case "timestamp" -> event.timestamp = parser.getLongValue();
                    default -> {
                        if (token.isStructStart()) parser.skipChildren();
                    }
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return event;
    }
}
