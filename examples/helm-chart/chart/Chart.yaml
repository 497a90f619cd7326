apiVersion: v2
name: cache
description: An in-memory cache
version: 1.0.0
