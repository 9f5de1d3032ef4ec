package integrity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/events"
)

const (
	positionSize  = 8
	signedSize    = positionSize + sha256.Size
	signatureSize = 16
)

// Receipts are marks for agents to keep. They are signed with something that only a reader of the log
// knows, so that a node cannot stop the cluster by making one up, or by coming from another cluster.
type Receipts struct{ key []byte }

// ReceiptsOf returns those of a log, given its first commit and when it was last restored.
func ReceiptsOf(first events.Entry, restoredAt time.Time) Receipts {
	return Receipts{key: restoredAt.AppendFormat(slices.Clone(first.Hash), time.RFC3339Nano)}
}

// Issue returns the receipt for a commit.
func (r Receipts) Issue(mark events.Mark) []byte {
	signed := append(binary.BigEndian.AppendUint64(nil, uint64(mark.Position)), mark.Hash...)
	return append(signed, r.sign(signed)...)
}

// Read returns the commit that a receipt is for, or the zero Mark unless it is a receipt of this log.
func (r Receipts) Read(receipt []byte) events.Mark {
	if len(receipt) != signedSize+signatureSize || !hmac.Equal(receipt[signedSize:], r.sign(receipt[:signedSize])) {
		return events.Mark{}
	}
	return events.Mark{
		Position: events.Position(binary.BigEndian.Uint64(receipt)), Hash: receipt[positionSize:signedSize],
	}
}

func (r Receipts) sign(data []byte) []byte {
	mac := hmac.New(sha256.New, r.key)
	mac.Write(data)
	return mac.Sum(nil)[:signatureSize]
}
