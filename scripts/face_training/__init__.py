"""The pictures that `make_face_detector.py` trains on."""
