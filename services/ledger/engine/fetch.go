package engine

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// The version is pinned because the engine's HTTP listener is not an advertised feature of it.
const (
	version     = "26.7.3-stable.1"
	libraryName = "libchdb.so"
	// LibraryVariable names a library to use in place of any other.
	LibraryVariable = "CHDB_LIB_PATH"
	progressEvery   = 3 * time.Second
)

// A build is an npm package in which ClickHouse's makers publish the engine.
type build struct {
	name string
	// integrity is empty where no digest is pinned, which leaves the check to npm.
	integrity string
}

var builds = map[string]build{
	"linux/amd64": {
		"@chdb/lib-linux-x64-gnu",
		"sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw==",
	},
	"linux/arm64":  {name: "@chdb/lib-linux-arm64-gnu"},
	"darwin/arm64": {name: "@chdb/lib-darwin-arm64"},
	"darwin/amd64": {name: "@chdb/lib-darwin-x64"},
}

// Library returns the path of the engine: the one that LibraryVariable names, an installed one, or
// the one in the user's cache, which it fetches with npm if it must.
func Library(ctx context.Context, logger *slog.Logger) (string, error) {
	if named := os.Getenv(LibraryVariable); named != "" {
		if info, err := os.Stat(named); err != nil || info.IsDir() {
			return "", fmt.Errorf("%s is %s, where there is no file", LibraryVariable, named)
		}
		return named, nil
	}
	cache, cacheErr := os.UserCacheDir()
	cache = filepath.Join(cache, "ebb", "chdb-"+version)
	for _, dir := range []string{"/usr/local/lib", "/usr/lib", cache} {
		if path := filepath.Join(dir, libraryName); exists(path) {
			return path, nil
		}
	}
	b, ok := builds[runtime.GOOS+"/"+runtime.GOARCH]
	if !ok {
		return "", fmt.Errorf("there is no build of it for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	if cacheErr != nil {
		return "", cacheErr
	}
	return filepath.Join(cache, libraryName), b.fetch(ctx, cache, logger)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fetch puts the library in place whole or not at all. Of several processes, one does the work.
func (b build) fetch(ctx context.Context, cache string, logger *slog.Logger) error {
	npm, err := exec.LookPath("npm")
	if err != nil {
		return errors.New("it is fetched with npm, which is not installed")
	}
	if err := os.MkdirAll(cache, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(cache, "lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil ||
		exists(filepath.Join(cache, libraryName)) {
		return err
	}
	scratch := filepath.Join(cache, "fetching")
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o777)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	logger.Info("fetching the ClickHouse engine, once; jobs run meanwhile", "package", b.name,
		"size", "about 180 MB, 570 MB unpacked", "into", cache)
	defer reportProgress(ctx, scratch, logger)()
	// With npm's cache inside the scratch folder, the download can be watched and is not kept twice.
	pack := exec.CommandContext(ctx, npm, "pack", "--loglevel=error", "--cache", filepath.Join(scratch, "npm"),
		b.name+"@"+version)
	var complaint strings.Builder
	pack.Dir, pack.Stderr, pack.WaitDelay = scratch, &complaint, time.Second
	archive, err := pack.Output()
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(complaint.String()), "\n")
		return fmt.Errorf("npm pack %s@%s failed (%w): %s", b.name, version, err, first)
	}
	unpacked := filepath.Join(scratch, libraryName)
	if err := b.unpack(filepath.Join(scratch, filepath.Base(strings.TrimSpace(string(archive)))), unpacked); err != nil {
		return fmt.Errorf("unpack %s: %w", b.name, err)
	}
	return os.Rename(unpacked, filepath.Join(cache, libraryName))
}

func reportProgress(ctx context.Context, scratch string, logger *slog.Logger) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(progressEvery); ; {
			select {
			case <-ticks:
				logger.Info("fetching the ClickHouse engine",
					"downloaded_mb", megabytes(filepath.Join(scratch, "npm")), "unpacked_mb",
					megabytes(filepath.Join(scratch, libraryName)))
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

func megabytes(root string) int64 {
	var size int64
	_ = filepath.Walk(root, func(_ string, info os.FileInfo, err error) error { // files come and go meanwhile
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size / 1e6
}

func (b build) unpack(archivePath, libraryPath string) error {
	archive, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer archive.Close()
	digest := sha512.New()
	if _, err := io.Copy(digest, archive); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(digest.Sum(nil)); b.integrity != "" && got != b.integrity {
		return fmt.Errorf("its digest is %s, expected %s", got, b.integrity)
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("look for %s: %w", libraryName, err)
		}
		if header.Name == "package/"+libraryName {
			return save(libraryPath, files)
		}
	}
}

func save(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
