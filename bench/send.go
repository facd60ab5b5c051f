package main

import (
	"bytes"
	"cmp"
	"context"
	"net"

	"golang.org/x/sync/errgroup"
)

// connections is how many a sender opens.
const connections = 4

// sender gives a contender exactly that many records, as fast as it takes them.
type sender func(ctx context.Context, address string, records int64) error

// sendLines sends lines of size bytes, not counting the line feed. It writes
// one prepared block again and again, to leave the CPU to the contender.
func sendLines(size int64) sender {
	const blockBytes = 64 << 10
	line := append(bytes.Repeat([]byte("x"), int(size)), '\n')
	block := bytes.Repeat(line, max(1, blockBytes/len(line)))

	return func(ctx context.Context, address string, records int64) error {
		group, ctx := errgroup.WithContext(ctx)
		for i := range int64(connections) {
			share := (records + i) / connections // The shares add up to records.
			group.Go(func() error { return repeatBlock(ctx, address, block, share*int64(len(line))) })
		}
		return group.Wait()
	}
}

// repeatBlock writes total bytes of block, repeated, on a new connection.
func repeatBlock(ctx context.Context, address string, block []byte, total int64) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for total > 0 {
		n, err := conn.Write(block[:min(total, int64(len(block)))])
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		total -= int64(n)
	}
	return nil
}
