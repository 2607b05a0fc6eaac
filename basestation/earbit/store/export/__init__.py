"""What a store holds, as rows and map features."""
