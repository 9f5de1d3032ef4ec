package codec

import (
	"encoding/hex"
	"fmt"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// EncodeTrace returns a W3C traceparent, or nothing for the zero Trace.
func EncodeTrace(t work.Trace) string {
	if t == (work.Trace{}) {
		return ""
	}
	return fmt.Sprintf("00-%x-%x-01", t.ID, t.Span)
}

// DecodeTrace reads a traceparent that Ebb wrote. Anything else gives the zero Trace.
func DecodeTrace(traceparent string) work.Trace {
	const idAt, spanAt, flagsAt, length = 3, 36, 53, 55
	if len(traceparent) != length {
		return work.Trace{}
	}
	ids, err := hex.DecodeString(traceparent[idAt:spanAt-1] + traceparent[spanAt:flagsAt-1])
	if err != nil {
		return work.Trace{}
	}
	return work.Trace{ID: [16]byte(ids), Span: [8]byte(ids[16:])}
}
