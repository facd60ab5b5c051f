package partitioner

import (
	"encoding/csv"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func readVectors(t *testing.T, path string, wantRows int) (header []string, rows [][]string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r := csv.NewReader(strings.NewReader(string(data)))
	r.Comma = '\t'
	all, err := r.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	if len(all) != wantRows+1 {
		t.Fatalf("%s has %d lines, want a header and %d rows", path, len(all), wantRows)
	}
	return all[0], all[1:]
}

func number(t *testing.T, s string) int32 {
	t.Helper()
	n, err := strconv.ParseInt(s, 10, 32)
	if err != nil {
		t.Fatal(err)
	}
	return int32(n)
}

func numbers(t *testing.T, list string) []int32 {
	t.Helper()
	var out []int32
	for s := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		out = append(out, number(t, s))
	}
	return out
}

func TestKeysLandWhereJavaPutsThem(t *testing.T) {
	header, rows := readVectors(t, "testdata/keyed.tsv", 520)
	for _, row := range rows {
		key, err := hex.DecodeString(row[0])
		if err != nil {
			t.Fatal(err)
		}
		if got, want := Murmur2(key), number(t, row[1]); got != want {
			t.Errorf("Murmur2(%x) = %d, want %d", key, got, want)
		}
		for col := 2; col < len(header); col++ {
			partitions := number(t, strings.TrimPrefix(header[col], "of_"))
			if got, want := Keyed(key, partitions), number(t, row[col]); got != want {
				t.Errorf("Keyed(%x, %d) = %d, want %d", key, partitions, got, want)
			}
		}
	}
}

func TestNullKeysFollowJavasCounter(t *testing.T) {
	_, rows := readVectors(t, "testdata/null-key.tsv", 144)
	for _, row := range rows {
		counter, partitions := CounterAt(number(t, row[0])), number(t, row[1])
		leaderless := numbers(t, row[2])
		var available, got []int32
		for p := range partitions {
			if !slices.Contains(leaderless, p) {
				available = append(available, p)
			}
		}
		for range 16 {
			got = append(got, counter.Next(available, partitions))
		}
		if want := numbers(t, row[3]); !slices.Equal(got, want) {
			t.Errorf("from %s, available %v of %d: got %v, want %v", row[0], available, partitions, got, want)
		}
	}
}

func TestKeyedAgreesWithFranzGo(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	reference := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	for range 50_000 {
		key := make([]byte, random.IntN(1<<random.IntN(10)))
		_, _ = source.Read(key) // Never fails.
		partitions := 1 + random.Int32N(1<<random.IntN(31))
		want := reference.Partition(&kgo.Record{Key: key}, int(partitions))
		if got := Keyed(key, partitions); int(got) != want {
			t.Fatalf("Keyed(%x, %d) = %d, franz-go gives %d", key, partitions, got, want)
		}
	}
}

func TestNewCountersStartApart(t *testing.T) {
	starts := map[Counter]bool{}
	for range 8 {
		starts[NewCounter()] = true
	}
	if len(starts) == 1 {
		t.Errorf("8 new counters all start at %v", starts)
	}
}
