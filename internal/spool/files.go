package spool

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"kproxy/internal/disk"
)

// A log's files are named after it: "spool-HASH" for a topic's, and "saved-TIME"
// for what one shutdown could not deliver. Each segment adds the number of its
// first record, and the cursor says how many have been delivered.
const (
	spoolPrefix  = "spool-"
	savedPrefix  = "saved-"
	cursorSuffix = ".cursor"
	// A cursor is this, the format's version, the number, and a CRC-32C of all that.
	cursorMagic = "KPC"
	cursorSize  = 16
)

// logName is a hash, since a topic's name can be too long for a file's.
func logName(topic string) string {
	return fmt.Sprintf("%s%.12x", spoolPrefix, sha256.Sum256([]byte(topic)))
}

// segment is one file of a log.
type segment struct {
	name       string
	first, end int64 // the numbers of its records
	size       int64 // of what is synced
}

func segmentName(log string, first int64) string { return fmt.Sprintf("%s.%020d", log, first) }

// listLogs returns the segments of each log in the directory, oldest first.
func listLogs(dir disk.Dir) (map[string][]*segment, error) {
	names, err := dir.List()
	slices.Sort(names)
	logs := map[string][]*segment{}
	for _, name := range names {
		log, suffix, _ := strings.Cut(name, ".")
		if !strings.HasPrefix(log, spoolPrefix) && !strings.HasPrefix(log, savedPrefix) {
			continue
		}
		if first, err := strconv.ParseInt(suffix, 10, 64); err == nil && name == segmentName(log, first) {
			logs[log] = append(logs[log], &segment{name: name, first: first})
		} else if name == log+cursorSuffix && logs[log] == nil {
			logs[log] = []*segment{}
		}
	}
	return logs, err
}

// recover takes over the segments that an earlier process left. Each ends where
// the next begins; only the last has to be read to find its end.
func (l *log) recover(segments []*segment) error {
	for i, seg := range slices.Backward(segments) {
		last := i == len(segments)-1
		if !last {
			seg.end = segments[i+1].first
		}
		if err := l.inspect(seg, last); err != nil {
			return fmt.Errorf("spool file %s: %w", l.spool.dir.Path(seg.name), err)
		}
		l.bytes += seg.size
		l.written = max(l.written, seg.end)
	}
	cursor, err := l.readCursor()
	if err != nil {
		return fmt.Errorf("spool file %s: %w", l.spool.dir.Path(l.name+cursorSuffix), err)
	}
	// A killed process may not have synced it.
	l.segments, l.delivered, l.unsynced = segments, cursor, cursor > 0
	if len(segments) > 0 {
		l.delivered = max(l.delivered, segments[0].first)
	}
	l.written, l.read, l.stored = max(l.written, l.delivered), l.delivered, l.delivered
	return nil
}

// inspect finds a segment's size and topic, and for the last also its end.
func (l *log) inspect(seg *segment, last bool) error {
	file, err := l.spool.dir.Open(seg.name)
	if err != nil {
		return err
	}
	defer file.Close()
	if seg.size, err = file.Size(); err != nil {
		return err
	}
	seg.end = max(seg.end, seg.first)
	s := scanner{file: file, salt: salt(seg.name), size: seg.size}
	for last || l.topic == "" {
		f, err := s.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if l.topic = string(f.topic()); last {
			seg.end = f.end()
		}
	}
	if !last {
		return nil
	}
	if s.good < seg.size {
		l.spool.log.Warn("cut off the end of a spool file, which a crash left unfinished",
			zap.String("file", l.spool.dir.Path(seg.name)), zap.Int64("bytes", seg.size-s.good))
		seg.size = s.good
		if err := file.Truncate(seg.size); err != nil {
			return err
		}
	}
	// A killed process leaves writes that are not synced, and the cursor must not pass those.
	return file.Sync()
}

// readCursor returns 0 if there is none, or it is damaged: that only costs duplicates.
func (l *log) readCursor() (int64, error) {
	file, err := l.spool.dir.Open(l.name + cursorSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	data, be := make([]byte, cursorSize), binary.BigEndian
	_, _ = file.ReadAt(data, 0)
	switch {
	case !bytes.HasPrefix(data, []byte(cursorMagic)) || be.Uint32(data[12:]) != checksum(0, data[:12]):
		return 0, nil
	case data[3] > Version:
		return 0, newerVersion(data[3])
	}
	return int64(be.Uint64(data[4:])), nil
}

func encodeCursor(delivered int64) []byte {
	data := binary.BigEndian.AppendUint64(append([]byte(cursorMagic), Version), uint64(delivered))
	return binary.BigEndian.AppendUint32(data, checksum(0, data))
}

// writeCursor survives the end of the process, and with sync that of the host.
func (l *log) writeCursor(delivered int64, sync bool) error {
	file, err := openOrCreate(l.spool.dir, l.name+cursorSuffix)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.WriteAt(encodeCursor(delivered), 0); err == nil && sync {
		err = file.Sync()
	}
	return err
}

func openOrCreate(dir disk.Dir, name string) (disk.File, error) {
	if file, err := dir.Open(name); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	return create(dir, name)
}

// create makes a file that will still be there after a crash.
func create(dir disk.Dir, name string) (disk.File, error) {
	file, err := dir.Create(name)
	if err != nil {
		return nil, err
	}
	if err := dir.Sync(); err != nil {
		file.Close()
		_ = dir.Remove(name) // or a later call would take it for durable
		return nil, err
	}
	return file, nil
}

func remove(dir disk.Dir, name string) error {
	if err := dir.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
