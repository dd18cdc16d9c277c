//! tf-provider's schemas as protocol messages. Every description is Markdown.

use tf_provider::schema::{AttributeConstraint, Block, FunctionSchema, NestedBlock, Schema};

use super::handlers::IdentityAttribute;
use super::proto::{self, TextFormat, nested_block::Nesting, signature};

const MARKDOWN: i32 = TextFormat::Markdown as i32;

pub fn schema(schema: Schema) -> proto::Schema {
    proto::Schema { version: schema.version, block: Some(block(schema.block)) }
}

fn block(block: Block) -> proto::Block {
    use AttributeConstraint::{Computed, Optional, OptionalComputed, Required};
    let attributes = block.attributes.into_iter().map(|(name, attribute)| proto::Attribute {
        name,
        type_json: attribute.attr_type.to_string().into_bytes(),
        description: attribute.description.content,
        required: attribute.constraint == Required,
        optional: matches!(attribute.constraint, Optional | OptionalComputed),
        computed: matches!(attribute.constraint, Computed | OptionalComputed),
        sensitive: attribute.sensitive,
        format: MARKDOWN,
    });
    proto::Block {
        attributes: attributes.collect(),
        blocks: block.blocks.into_iter().map(|(name, nested)| nested_block(name, nested)).collect(),
        description: block.description.content,
        format: MARKDOWN,
    }
}

fn nested_block(name: String, nested: NestedBlock) -> proto::NestedBlock {
    let (inner, nesting, max_items) = match nested {
        // An object or null. tf-provider would make it required.
        NestedBlock::Single(inner) => (inner, Nesting::Single, 0),
        NestedBlock::Optional(inner) => (inner, Nesting::List, 1),
        NestedBlock::List(inner) => (inner, Nesting::List, 0),
        NestedBlock::Set(inner) => (inner, Nesting::Set, 0),
        NestedBlock::Map(inner) => (inner, Nesting::Map, 0),
        NestedBlock::Group(inner) => (inner, Nesting::Group, 0),
    };
    proto::NestedBlock { name, block: Some(block(inner)), nesting: nesting.into(), min_items: 0, max_items }
}

pub fn identity(attributes: &[IdentityAttribute]) -> proto::IdentitySchema {
    let attribute = |it: &IdentityAttribute| proto::identity_schema::Attribute {
        name: it.name.to_owned(),
        type_json: br#""string""#.to_vec(),
        required_for_import: it.is_required,
        optional_for_import: !it.is_required,
        description: it.description.to_owned(),
    };
    proto::IdentitySchema { version: 0, attributes: attributes.iter().map(attribute).collect() }
}

pub fn signature(function: FunctionSchema) -> proto::Signature {
    let parameters = function.parameters.into_iter().map(|parameter| signature::Parameter {
        name: parameter.name,
        type_json: parameter.param_type.to_string().into_bytes(),
        allow_null: parameter.allow_null,
        allow_unknown: parameter.allow_unknown,
        description: parameter.description.content,
        format: MARKDOWN,
    });
    proto::Signature {
        parameters: parameters.collect(),
        returns: Some(signature::Returns { type_json: function.return_type.to_string().into_bytes() }),
        summary: function.summary,
        description: function.description.content,
        format: MARKDOWN,
    }
}
