package provision

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// unpackFlat puts all files of a .tar.gz or .zip archive directly into dir. A
// release's folders vary, and its libraries must lie beside its programs.
func unpackFlat(archive, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if strings.HasSuffix(archive, ".zip") {
		return unpackZip(archive, root)
	}
	return unpackTar(archive, root)
}

func unpackTar(archive string, root *os.Root) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		entry, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case entry.Typeflag == tar.TypeReg:
			err = extract(root, entry.Name, entries)
		case entry.Typeflag == tar.TypeSymlink || entry.Typeflag == tar.TypeLink:
			if err = root.Symlink(path.Base(entry.Linkname), path.Base(entry.Name)); errors.Is(err, fs.ErrExist) {
				err = nil
			}
		}
		if err != nil {
			return err
		}
	}
}

func unpackZip(archive string, root *os.Root) error {
	entries, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer entries.Close()
	for _, entry := range entries.File {
		if !entry.Mode().IsRegular() {
			continue
		}
		content, err := entry.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(extract(root, entry.Name, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func extract(root *os.Root, name string, content io.Reader) error {
	file, err := root.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
