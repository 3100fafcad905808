export CGO_ENABLED ?= 0

.PHONY: build
build:
	mkdir -p bin
	$(if $(wildcard cmd/*),go build -ldflags='-s -w' -o bin/ ./cmd/...)
