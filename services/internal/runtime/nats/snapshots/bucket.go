// Package snapshots keeps snapshots in the NATS object store.
package snapshots

import (
	"bytes"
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

	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// BucketName is that of the object store.
const BucketName = "EBB_SNAPSHOTS"

// An object store is a stream. The client's own listing waits for ever on a damaged description,
// and nothing in it removes the chunks of a write that was cut short, so the stream is looked at too.
const (
	streamName  = "OBJ_" + BucketName
	metaPrefix  = "$O." + BucketName + ".M."
	chunkPrefix = "$O." + BucketName + ".C."
)

const (
	maxSize = 2 << 30
	// maxVariants lets two versions run side by side during an upgrade.
	maxVariants = 2
	logBytesKey = "log-bytes"

	// The client does not wait for a chunk to be stored before it sends the next, so writing is paced,
	// which also leaves the disk and the connection to the log.
	writeRate = 32 << 20 // bytes a second
	// The client would wait for ever for an acknowledgement that went down with a server.
	acknowledgeTime = 30 * time.Second
	// A read is given up once it is this much behind a slow pace.
	readSlack = 10 * time.Second
	slowRate  = 4 << 20
)

// A Bucket implements snapshot.Bucket. It is opened for each use, since it may be deleted at any time.
type Bucket struct {
	Conn *nats.Conn
	// Replicas is how many the object store gets, if it has to be made.
	Replicas  int
	DiskSpace *diskspace.Gauge
}

// An object is a snapshot as the bucket describes it. One whose description is damaged has only its subject.
type object struct {
	jetstream.ObjectInfo
	subject string
	chunks  uint64 // that are there
}

// A listing is the objects of one kind, newest first, and the subjects of all that the stream holds.
type listing struct {
	stream   jetstream.Stream
	objects  []*object
	subjects map[string]uint64
}

// list takes the empty kind for all.
func (b Bucket) list(ctx context.Context, kind string) (l listing, err error) {
	js, err := jetstream.New(b.Conn)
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
		if n, ok := nameIn(subject); !ok || (kind != "" && n.Kind != kind) {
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

func nameIn(subject string) (snapshot.Name, bool) {
	encoded, isMeta := strings.CutPrefix(subject, metaPrefix)
	decoded, _ := base64.URLEncoding.DecodeString(encoded) // a stranger's object is of no kind
	kind, variant, _ := strings.Cut(string(decoded), "/")
	return snapshot.Name{Kind: kind, Variant: variant}, isMeta
}

// List implements snapshot.Bucket.
func (b Bucket) List(ctx context.Context, kind string) (objects []snapshot.Object, _ error) {
	l, err := b.list(ctx, kind)
	for _, o := range l.objects {
		name, _ := nameIn(o.subject)
		logBytes, _ := strconv.ParseUint(o.Metadata[logBytesKey], 10, 64) // 0 makes a new snapshot due
		if !o.Deleted {
			objects = append(objects, snapshot.Object{
				Name: name, ID: o.NUID, Size: o.Size, LogBytes: logBytes,
				Incomplete: o.NUID == "" || o.chunks == 0 || o.chunks != uint64(o.Chunks),
			})
		}
	}
	return objects, err
}

// Beginning implements snapshot.Bucket.
func (b Bucket) Beginning(ctx context.Context, o snapshot.Object) ([]byte, error) {
	js, err := jetstream.New(b.Conn)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	first, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(chunkPrefix+o.ID))
	if err != nil {
		return nil, err
	}
	return first.Data, nil
}

// Get implements snapshot.Bucket.
func (b Bucket) Get(ctx context.Context, o snapshot.Object) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readSlack+time.Duration(min(o.Size, maxSize))*time.Second/slowRate)
	defer cancel()
	js, err := jetstream.New(b.Conn)
	if err != nil {
		return nil, err
	}
	store, err := js.ObjectStore(ctx, BucketName)
	if err != nil {
		return nil, err
	}
	return store.GetBytes(ctx, o.String())
}

// Put implements snapshot.Bucket.
func (b Bucket) Put(ctx context.Context, name snapshot.Name, logBytes uint64, content []byte) error {
	if len(content) > maxSize {
		return fmt.Errorf("it would have more than %d GiB", maxSize>>30)
	}
	ctx, cancel := context.WithTimeout(ctx, acknowledgeTime+time.Duration(len(content))*time.Second/slowRate)
	defer cancel()
	js, err := jetstream.New(b.Conn)
	if err != nil {
		return err
	}
	store, err := js.ObjectStore(ctx, BucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		store, err = js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: BucketName, Replicas: b.Replicas})
	}
	if err != nil {
		return err
	}
	meta := jetstream.ObjectMeta{
		Name: name.String(), Metadata: map[string]string{logBytesKey: strconv.FormatUint(logBytes, 10)},
	}
	_, err = store.Put(ctx, meta, pacedReader{ctx, bytes.NewReader(content), b.DiskSpace})
	return err
}

type pacedReader struct {
	ctx       context.Context
	content   io.Reader
	diskSpace *diskspace.Gauge
}

func (r pacedReader) Read(p []byte) (int, error) {
	if !r.diskSpace.TakesExtras() {
		return 0, errors.New("the disk space that is left is kept for the log")
	}
	n, err := r.content.Read(p)
	clock.Sleep(r.ctx, clock.System, time.Duration(n)*time.Second/writeRate)
	return n, err
}

// Sweep removes the objects that are damaged or too many, and the chunks that no write can still be adding to.
func (b Bucket) Sweep(ctx context.Context, abandoned time.Duration) error {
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
			variants[n.Kind]++
			if variants[n.Kind] > maxVariants {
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
