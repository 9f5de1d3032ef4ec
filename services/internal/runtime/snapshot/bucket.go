package snapshot

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// Bucket is the object store that has the snapshots.
const Bucket = "EBB_SNAPSHOTS"

// An object store is a stream. The client's own listing waits for ever on a damaged description,
// and nothing in it removes the chunks of a write that was cut short, so the stream is looked at too.
const (
	streamName  = "OBJ_" + Bucket
	metaPrefix  = "$O." + Bucket + ".M."
	chunkPrefix = "$O." + Bucket + ".C."
)

const (
	maxSize = 2 << 30
	// maxVariants lets two builds run side by side during an upgrade.
	maxVariants = 2
	logBytesKey = "log-bytes"

	// The client does not wait for a chunk to be stored before it sends the next, so writing is paced,
	// which also leaves the disk and the connection to the log.
	writeRate = 32 << 20 // bytes a second
	writeTime = 10 * time.Minute
	// The client would wait for ever for an acknowledgement that went down with a server.
	acknowledgeTime = 30 * time.Second
	// A read is given up once it is this much behind a slow pace.
	readSlack = 10 * time.Second
	readRate  = 8 << 20
)

var errOtherBuild = errors.New("it was taken by another build of Ebb, or with other settings")

// A bucket is opened for each use, since it may be deleted at any time.
type bucket struct {
	conn     *nats.Conn
	replicas int
	room     *diskspace.Gauge
}

// An object is a snapshot as the bucket describes it. One whose description is damaged has only its subject.
type object struct {
	jetstream.ObjectInfo
	subject string
	chunks  uint64 // that are there
}

func (o *object) logBytes() uint64 {
	n, _ := strconv.ParseUint(o.Metadata[logBytesKey], 10, 64) // 0 makes a new snapshot due
	return n
}

// A listing is the objects of one kind, newest first, and the subjects of all that the stream holds.
type listing struct {
	stream   jetstream.Stream
	objects  []*object
	subjects map[string]uint64
}

// list takes the empty kind for all.
func (b bucket) list(ctx context.Context, kind string) (l listing, err error) {
	js, err := jetstream.New(b.conn)
	if err != nil {
		return l, err
	}
	l.stream, err = js.Stream(ctx, streamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	info, err := l.stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return l, err
	}
	l.subjects = info.State.Subjects
	for subject := range l.subjects {
		if n, ok := nameIn(subject); !ok || (kind != "" && n.kind != kind) {
			continue
		}
		msg, err := l.stream.GetLastMsgForSubject(ctx, subject)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		} else if err != nil {
			return l, err
		}
		o := &object{subject: subject}
		if json.Unmarshal(msg.Data, &o.ObjectInfo) != nil {
			o.ObjectInfo = jetstream.ObjectInfo{}
		}
		o.ModTime, o.chunks = msg.Time, l.subjects[chunkPrefix+o.NUID]
		l.objects = append(l.objects, o)
	}
	slices.SortFunc(l.objects, func(a, b *object) int { return b.ModTime.Compare(a.ModTime) })
	return l, nil
}

func nameIn(subject string) (name, bool) {
	encoded, isMeta := strings.CutPrefix(subject, metaPrefix)
	decoded, _ := base64.URLEncoding.DecodeString(encoded) // a stranger's object is of no kind
	kind, variant, _ := strings.Cut(string(decoded), "/")
	return name{kind, variant}, isMeta
}

func (b bucket) find(ctx context.Context, wanted name) (*object, error) {
	l, err := b.list(ctx, wanted.kind)
	for _, o := range l.objects {
		switch n, _ := nameIn(o.subject); {
		case o.Deleted:
		case n != wanted:
			err = errOtherBuild
		case o.NUID == "" || o.chunks == 0 || o.chunks != uint64(o.Chunks):
			return nil, errors.New("parts of it are missing")
		default:
			return o, nil
		}
	}
	return nil, err
}

// get shows an object's content, which ends in an error if it is not what was written.
func (b bucket) get(ctx context.Context, o *object, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, readSlack+time.Duration(min(o.Size, maxSize))*time.Second/readRate)
	defer cancel()
	js, err := jetstream.New(b.conn)
	if err != nil {
		return err
	}
	store, err := js.ObjectStore(ctx, Bucket)
	if err != nil {
		return err
	}
	content, err := store.Get(ctx, o.Name)
	if err != nil {
		return err
	}
	defer content.Close()
	return read(content)
}

// put replaces an object with what is written, and returns its size.
func (b bucket) put(ctx context.Context, n name, logBytes uint64, write func(io.Writer) error) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	js, err := jetstream.New(b.conn)
	if err != nil {
		return 0, err
	}
	store, err := js.ObjectStore(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		store, err = js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: Bucket, Replicas: b.replicas})
	}
	if err != nil {
		return 0, err
	}
	content, out := io.Pipe()
	defer content.Close()
	go func() {
		out.CloseWithError(write(&pacedWriter{ctx: ctx, out: out, room: b.room}))
		retry.Sleep(ctx, acknowledgeTime)
		cancel()
	}()
	meta := jetstream.ObjectMeta{
		Name: n.String(), Metadata: map[string]string{logBytesKey: strconv.FormatUint(logBytes, 10)},
	}
	info, err := store.Put(ctx, meta, content)
	if err != nil {
		return 0, err
	}
	return info.Size, nil
}

type pacedWriter struct {
	ctx     context.Context
	out     io.Writer
	room    *diskspace.Gauge
	written int64
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	w.written += int64(len(p))
	if w.written > maxSize {
		return 0, fmt.Errorf("it would have more than %d GiB", maxSize>>30)
	}
	if !w.room.TakesExtras() {
		return 0, errors.New("the room that is left is kept for the log")
	}
	retry.Sleep(w.ctx, time.Duration(len(p))*time.Second/writeRate)
	return w.out.Write(p)
}

// sweep removes the objects that are damaged or too many, and the chunks that no write can still be adding to.
func (b bucket) sweep(ctx context.Context, abandoned time.Duration) error {
	l, err := b.list(ctx, "")
	if err != nil {
		return err
	}
	var unwanted []string
	variants := map[string]int{}
	for _, o := range l.objects {
		if n, _ := nameIn(o.subject); o.NUID == "" {
			unwanted = append(unwanted, o.subject)
		} else {
			variants[n.kind]++
			if variants[n.kind] > maxVariants {
				unwanted = append(unwanted, o.subject, chunkPrefix+o.NUID)
			}
		}
		delete(l.subjects, o.subject)
		delete(l.subjects, chunkPrefix+o.NUID)
	}
	for subject := range l.subjects {
		if last, err := l.stream.GetLastMsgForSubject(ctx, subject); err == nil && time.Since(last.Time) > abandoned {
			unwanted = append(unwanted, subject)
		}
	}
	for _, subject := range unwanted {
		err = errors.Join(err, l.stream.Purge(ctx, jetstream.WithPurgeSubject(subject)))
	}
	return err
}
