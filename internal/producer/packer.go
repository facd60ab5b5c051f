package producer

import (
	"sync"
	"time"

	"kproxy/internal/kafkawire"
	"kproxy/internal/metadata"
	"kproxy/internal/record"
)

// mostJoined bounds a parcel of joined batches.
const mostJoined = 512 << 10

// tools is the memory that packing reuses.
type tools struct {
	builder kafkawire.Builder
	decoder kafkawire.Decoder
}

var toolboxes = sync.Pool{New: func() any { return new(tools) }}

// packer makes parcels that suit a topic as it is now.
type packer struct {
	topic *metadata.Topic
	codec kafkawire.Codec // for batches that are not compressed
}

func (f *forwarder) packer() packer { return packer{f.topic.Load(), f.client.codec} }

// room is how far a parcel is filled, before any compression.
func (k packer) room() int { return int(withMargin(LargestBatch(k.topic))) }

// run returns how many of the first items go together, and their size.
func (k packer) run(items []*item) (n, bytes int) {
	room := min(k.room(), mostJoined)
	for ; n < len(items) && items[n].joinable; n++ {
		size := len(items[n].Batch.Bytes)
		if bytes+size > room {
			break
		}
		bytes += size
	}
	return max(n, 1), bytes
}

func (k packer) mustSplit(it *item) bool {
	return len(it.Batch.Bytes) > int(LargestBatch(k.topic)) || it.Batch.Skip > 0
}

func (k packer) mustCompress(it *item) bool {
	return k.codec != kafkawire.Uncompressed && it.entry.Codec == kafkawire.Uncompressed
}

func (k packer) hasWorkWith(it *item) bool { return k.mustSplit(it) || k.mustCompress(it) }

// pack returns the parcels of a run, in order.
func (k packer) pack(items []*item) (parcels []*parcel) {
	if len(items) == 1 && k.mustSplit(items[0]) {
		if pieces := k.split(items[0]); pieces != nil {
			return pieces
		}
	}
	t, _ := toolboxes.Get().(*tools)
	defer toolboxes.Put(t)
	for len(items) > 0 {
		// A batch that the broker is likely to refuse would take its neighbours with it.
		sound := 0
		for len(items) > 1 && sound < len(items) && k.isSound(t, items[sound]) {
			sound++
		}
		if sound > 1 {
			parcels = append(parcels, k.join(t, items[:sound]))
		} else {
			parcels = append(parcels, k.single(t, items[0]))
		}
		items = items[max(sound, 1):]
	}
	return parcels
}

func (k packer) single(t *tools, it *item) *parcel {
	defer t.builder.Reset()
	// A broker checks a compressed batch in another way, and would store some damage that it otherwise refuses.
	if k.mustCompress(it) && t.isWellFormed(it, func(kafkawire.Record) bool { return true }) {
		return wrap(it, t.builder.Compress(it.Batch.Bytes, k.codec))
	}
	return wrap(it, it.Batch.Bytes)
}

func (k packer) join(t *tools, items []*item) *parcel {
	defer t.builder.Reset()
	for _, it := range items {
		_ = t.decoder.Each(&it.entry, func(r kafkawire.Record) bool { // isSound has read them all.
			t.builder.Add(r)
			return true
		})
	}
	return &parcel{bytes: t.builder.Finish(k.codec, kafkawire.Usual), count: t.builder.Count(), items: items, isFirst: true}
}

// isSound reports whether a batch is well formed, and the topic's settings allow each of its records alone.
func (k packer) isSound(t *tools, it *item) bool {
	limits, now := &k.topic.Limits, time.Now().UnixMilli()
	allowed := func(r kafkawire.Record) bool {
		ahead := r.Timestamp - now
		inTime := r.Timestamp == record.NoTimestamp || ahead <= limits.MaxAfter && -ahead <= limits.MaxBefore
		fits := kafkawire.SizeAlone(r) <= int(LargestBatch(k.topic))
		return inTime && fits && (!limits.Compacted || r.Key() != nil)
	}
	return it.entry.CanBeRestamped() && t.isWellFormed(it, allowed)
}

// isWellFormed reports whether a batch's records can be read, have offsets that count up from 0, and are all allowed.
func (t *tools) isWellFormed(it *item, allowed func(kafkawire.Record) bool) bool {
	good, offset := it.entry.First == 0, int64(0)
	t.decoder.Limit = it.Batch.Inflated
	err := t.decoder.Each(&it.entry, func(r kafkawire.Record) bool {
		good = good && r.Offset == offset && r.IsWellFormed() && allowed(r)
		offset++
		return good
	})
	return good && err == nil
}

// split cuts a batch into pieces that fit the topic uncompressed. The points depend only on the
// batch and the topic's limit, so a repeat has the same pieces and the broker knows them.
// It returns nil if the broker might store only some of them.
func (k packer) split(it *item) (pieces []*parcel) {
	t, _ := toolboxes.Get().(*tools)
	defer toolboxes.Put(t)
	if it.Batch.Skip == 0 && !k.isSound(t, it) {
		return nil
	}
	codec, room := it.entry.Codec, k.room()
	if codec == kafkawire.Uncompressed {
		codec = k.codec
	}
	cut := func() {
		bytes := t.builder.Compress(t.builder.Finish(kafkawire.Uncompressed, kafkawire.Usual), codec)
		pieces = append(pieces, &parcel{bytes: bytes, count: t.builder.Count(), items: []*item{it}, isFirst: pieces == nil})
		t.builder.Reset()
	}
	t.decoder.Limit = it.Batch.Inflated
	seen := int32(0)
	_ = t.decoder.Each(&it.entry, func(r kafkawire.Record) bool { // It has been read before, by isSound or for the earlier try.
		seen++
		if seen <= it.Batch.Skip {
			return true
		}
		if t.builder.Count() > 0 && t.builder.SizeWith(r) > room {
			cut()
		}
		t.builder.Add(r)
		return true
	})
	cut()
	return pieces
}
