import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/**
 * Sends the records on standard input once with each codec, and prints each one's partition and offset. It compiles
 * against every kafka-clients from 0.8.2 on.
 *
 * <p>Arguments: BOOTSTRAP TOPIC CODEC... A line of input is a key, a value, and pairs of a header's name and value,
 * with commas between them. All but the names are hexadecimal, or "null".
 */
public class Produce {
    public static void main(String[] args) throws Exception {
        List<String> lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
        for (String codec : List.of(args).subList(2, args.length)) {
            Properties settings = new Properties();
            settings.put("bootstrap.servers", args[0]);
            settings.put("client.id", codec);
            settings.put("compression.type", codec);
            settings.put("key.serializer", "org.apache.kafka.common.serialization.ByteArraySerializer");
            settings.put("value.serializer", "org.apache.kafka.common.serialization.ByteArraySerializer");
            try (KafkaProducer<byte[], byte[]> producer = new KafkaProducer<>(settings)) {
                List<Future<RecordMetadata>> answers = new ArrayList<>();
                for (String line : lines) {
                    answers.add(producer.send(record(args[1], line.split(",", -1))));
                }
                for (Future<RecordMetadata> answer : answers) {
                    System.out.println(answer.get().partition() + " " + answer.get().offset());
                }
            }
        }
    }

    static ProducerRecord<byte[], byte[]> record(String topic, String[] fields) throws Exception {
        ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(topic, bytes(fields[0]), bytes(fields[1]));
        for (int i = 2; i < fields.length; i += 2) { // by reflection, because headers came with 0.11
            Class.forName("org.apache.kafka.common.header.Headers").getMethod("add", String.class, byte[].class)
                .invoke(ProducerRecord.class.getMethod("headers").invoke(record), fields[i], bytes(fields[i + 1]));
        }
        return record;
    }

    static byte[] bytes(String hex) {
        return hex.equals("null") ? null : HexFormat.of().parseHex(hex);
    }
}
