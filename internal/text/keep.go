package text

import "strings"

// Head keeps the first Limit bytes that are written to it. Writes never fail.
type Head struct {
	Limit int
	Cut   bool // more was written
	kept  strings.Builder
}

func (h *Head) Write(p []byte) (int, error) {
	room := h.Limit - h.kept.Len()
	h.Cut = h.Cut || len(p) > room
	h.kept.Write(p[:min(len(p), room)])
	return len(p), nil
}

func (h *Head) String() string { return h.kept.String() }

// Tail keeps the last Limit bytes that are written to it. Writes never fail.
type Tail struct {
	Limit int
	Cut   bool   // more was written
	kept  []byte // up to twice the limit, so that few writes move it
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.Cut = t.Cut || len(t.kept) > t.Limit
	if len(t.kept) > 2*t.Limit {
		t.kept = append(t.kept[:0], t.end()...)
	}
	return len(p), nil
}

func (t *Tail) end() []byte { return t.kept[max(0, len(t.kept)-t.Limit):] }

func (t *Tail) String() string { return string(t.end()) }
