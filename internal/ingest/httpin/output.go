package httpin

const writeSize = 32 << 10

// output gathers a long reply into writes of about writeSize.
type output struct {
	x     *exchange
	slab  []byte
	buf   []byte // append to it
	items int    // of the current JSON array
}

func (x *exchange) newOutput() *output {
	slab := x.buffers.Get(writeSize)
	return &output{x: x, slab: slab, buf: slab[:0]}
}

// makeRoom writes what has been gathered if the buffer is nearly full.
func (o *output) makeRoom() {
	if len(o.buf) > writeSize-1024 {
		o.x.write(o.buf)
		o.buf = o.buf[:0]
	}
}

// nextItem comes before each item of a JSON array.
func (o *output) nextItem() {
	if o.makeRoom(); o.items > 0 {
		o.buf = append(o.buf, ',')
	}
	o.items++
}

// close writes the rest.
func (o *output) close() {
	o.x.write(o.buf)
	o.x.buffers.Put(o.slab)
}
